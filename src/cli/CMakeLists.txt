sonde_module(cli USES base util os experiment wire probe record query views export)

add_executable(sonde main.c)
target_link_libraries(sonde PRIVATE sonde_cli)
set_target_properties(sonde PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
