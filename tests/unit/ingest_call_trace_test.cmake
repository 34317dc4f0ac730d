target_link_libraries(${name} PRIVATE sonde_views)
