# The program through which test_object_symbolizer.py asks its questions.
add_executable(object_lookup EXCLUDE_FROM_ALL object_lookup.c)
target_link_libraries(object_lookup PRIVATE sonde_object)
add_dependencies(unit_tests object_lookup)
