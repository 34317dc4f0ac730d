target_link_libraries(${name} PRIVATE sonde_ingest sonde_views)
