include(${CMAKE_CURRENT_SOURCE_DIR}/unwind_objects.cmake)
