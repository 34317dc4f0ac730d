include(${CMAKE_CURRENT_LIST_DIR}/unwind_objects.cmake)
find_package(zydis CONFIG REQUIRED NAMES Zydis zydis)
target_link_libraries(${name} PRIVATE Zydis::Zydis)
