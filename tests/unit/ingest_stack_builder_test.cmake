target_compile_options(${name} PRIVATE -fno-optimize-sibling-calls -fno-sanitize=address)
