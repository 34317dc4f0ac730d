set(kernels ${CMAKE_CURRENT_BINARY_DIR}/probe_kernels)
set(source ${CMAKE_CURRENT_SOURCE_DIR}/probe_kernels.s)
add_custom_command(OUTPUT ${kernels}.so ${kernels}.fixed DEPENDS ${source}
    COMMAND gcc -nostdlib -shared -o ${kernels}.so ${source}
    COMMAND gcc -nostdlib -static -no-pie -Wl,-e,plain -o ${kernels}.fixed ${source})
target_sources(${name} PRIVATE ${kernels}.so ${kernels}.fixed)
target_compile_definitions(${name} PRIVATE KERNELS="${kernels}")
