# The target is built by hand, since the project's own flags and sanitizers must not shape its frames.
set(target_source ${CMAKE_CURRENT_LIST_DIR}/unwind_blocked_target.c)
function(build_blocked_target variant)
    set(program ${CMAKE_CURRENT_BINARY_DIR}/unwind_blocked_${variant})
    add_custom_command(OUTPUT ${program} COMMAND ${CMAKE_C_COMPILER} ${ARGN} -s -o ${program} ${target_source}
                       DEPENDS ${target_source})
    target_sources(${name} PRIVATE ${program})
endfunction()

build_blocked_target(optimised -O2)
build_blocked_target(frame_pointers -O2 -fno-omit-frame-pointer -fstack-clash-protection)
build_blocked_target(unoptimised -O0)
build_blocked_target(static -O2 -static -fno-omit-frame-pointer)
target_compile_definitions(${name} PRIVATE TARGET_PREFIX="${CMAKE_CURRENT_BINARY_DIR}/unwind_blocked_")
target_link_libraries(${name} PRIVATE sonde_ingest)
