include(${CMAKE_CURRENT_SOURCE_DIR}/unwind_objects.cmake)
set(samples ${CMAKE_CURRENT_BINARY_DIR}/probe_names)
add_custom_command(OUTPUT ${samples}/go_stripped DEPENDS probe_names.sh probe_names.cpp probe_names.go
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/probe_names.sh ${CMAKE_CURRENT_SOURCE_DIR} ${samples})
target_sources(${name} PRIVATE ${samples}/go_stripped)
target_compile_definitions(${name} PRIVATE SAMPLES="${samples}/")
