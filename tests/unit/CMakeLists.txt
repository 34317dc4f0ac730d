# Each FOLDER_TOPIC_test.c is one cmocka program, linked with the module of that folder.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB tests CONFIGURE_DEPENDS *_test.c)
add_custom_target(unit_tests)
foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    string(REGEX MATCH "^[a-z]+" folder ${name})
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${name} PRIVATE sonde_${folder} sonde_util PkgConfig::cmocka)
    target_compile_options(${name} PRIVATE -Wno-unused-parameter)
    target_compile_definitions(${name} PRIVATE TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")
    # A test that needs more says so in FOLDER_TOPIC_test.cmake.
    include(${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake OPTIONAL)
    add_dependencies(unit_tests ${name})
    add_test(NAME ${name} COMMAND ${name})
endforeach()
