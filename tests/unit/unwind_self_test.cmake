target_link_libraries(${name} PRIVATE sonde_object sonde_decode Threads::Threads)
target_compile_options(${name} PRIVATE -fno-omit-frame-pointer -fno-optimize-sibling-calls -fno-sanitize=address)
