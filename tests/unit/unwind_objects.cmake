# For tests that include unwind_objects.h. The compiler prints a bare name for what is not installed.
function(locate_with_compiler macro question)
    execute_process(COMMAND g++ ${question} OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    target_compile_definitions(${name} PRIVATE ${macro}="${path}")
endfunction()

locate_with_compiler(LIBC_PATH -print-file-name=libc.so.6)
locate_with_compiler(LIBSTDCXX_PATH -print-file-name=libstdc++.so.6)
locate_with_compiler(CC1PLUS_PATH -print-prog-name=cc1plus)
target_link_libraries(${name} PRIVATE sonde_object sonde_decode)
