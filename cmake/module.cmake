include(CheckCSourceCompiles)

# sonde_prefer_archives(VARIABLE CALL function LIBRARIES name...)
#
# A shared library is one more file to load at every start. Sets VARIABLE to the libraries' archives, if a program
# that calls the function links with them, and else to their names.
function(sonde_prefer_archives variable)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "CALL" "LIBRARIES")
    set(archives "")
    foreach(name ${arg_LIBRARIES})
        find_library(${name}_archive lib${name}.a)
        list(APPEND archives ${${name}_archive})
    endforeach()
    if(NOT archives MATCHES NOTFOUND)
        set(CMAKE_REQUIRED_LIBRARIES ${archives} Threads::Threads)
        set(CMAKE_REQUIRED_LINK_OPTIONS -pie)
        set(CMAKE_REQUIRED_FLAGS -fPIE)
        check_c_source_compiles("int ${arg_CALL}(void); int main(void) { return ${arg_CALL}(); }"
                                SONDE_ARCHIVE_HAS_${arg_CALL})
    endif()
    if(NOT SONDE_ARCHIVE_HAS_${arg_CALL})
        set(archives ${arg_LIBRARIES})
    endif()
    set(${variable} ${archives} PARENT_SCOPE)
endfunction()

# sonde_module(NAME [FREESTANDING] [USES folder...] [PACKAGES pkg-config-name...] [LIBRARIES library...])
#
# Makes the static library sonde_NAME from the C files of the calling folder, except main.c. USES lists the folders
# under src/ whose headers it may include; `./dev lint` holds it to that.
function(sonde_module name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "FREESTANDING" "" "USES;PACKAGES;LIBRARIES")
    file(GLOB sources CONFIGURE_DEPENDS *.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    set(target sonde_${name})
    set(scope PUBLIC)
    if(sources)
        add_library(${target} STATIC ${sources})
    else()
        add_library(${target} INTERFACE)
        set(scope INTERFACE)
    endif()

    if(arg_FREESTANDING AND sources)
        target_compile_options(${target} PRIVATE -ffreestanding -fno-stack-protector -U_FORTIFY_SOURCE)
    endif()
    foreach(package ${arg_PACKAGES})
        pkg_check_modules(${package} REQUIRED IMPORTED_TARGET GLOBAL ${package})
        target_link_libraries(${target} ${scope} PkgConfig::${package})
    endforeach()
    list(TRANSFORM arg_USES PREPEND sonde_)
    target_include_directories(${target} ${scope} ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${target} ${scope} ${arg_USES} ${arg_LIBRARIES})
endfunction()
