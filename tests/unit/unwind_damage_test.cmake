include(${CMAKE_CURRENT_LIST_DIR}/unwind_objects.cmake)
