include(CheckCSourceCompiles)

# As shared libraries these are six more files to load at every start, so their archives are used where they link.
set(archives "")
foreach(name dw elf deflate lzma z)
    find_library(${name}_archive lib${name}.a)
    list(APPEND archives ${${name}_archive})
endforeach()
if(NOT archives MATCHES NOTFOUND)
    set(CMAKE_REQUIRED_LIBRARIES ${archives} zstd Threads::Threads)
    set(CMAKE_REQUIRED_LINK_OPTIONS -pie)
    set(CMAKE_REQUIRED_FLAGS -fPIE)
    check_c_source_compiles("#include <elfutils/libdw.h>
        int main(void) { return !dwarf_begin(0, DWARF_C_READ); }" SONDE_STATIC_ELFUTILS)
endif()
if(NOT SONDE_STATIC_ELFUTILS)
    set(archives dw elf deflate lzma z)
endif()

find_library(iberty_archive iberty REQUIRED)
sonde_module(object USES base util os arch unwind LIBRARIES ${archives} ${iberty_archive} zstd ${CMAKE_DL_LIBS})
