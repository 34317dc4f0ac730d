cmake_minimum_required(VERSION 3.18)
project(sonde VERSION 0.1.0 DESCRIPTION "A performance toolkit for Linux" LANGUAGES C)

option(SONDE_WERROR "Treat warnings as errors" OFF)
option(SONDE_TESTS "Build the unit tests" ON)
set(SONDE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

add_compile_definitions(_GNU_SOURCE SONDE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef -Wvla
                    -Wno-missing-field-initializers -ffunction-sections -fdata-sections
                    -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
if(SONDE_WERROR)
    add_compile_options(-Werror)
endif()
if(SONDE_SANITIZE)
    add_compile_options(-fsanitize=${SONDE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${SONDE_SANITIZE})
endif()

# The build tree is laid out as an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib ${PROJECT_BINARY_DIR}/include)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/module.cmake)

file(GLOB modules CONFIGURE_DEPENDS src/*/CMakeLists.txt)
foreach(module ${modules})
    get_filename_component(folder ${module} DIRECTORY)
    add_subdirectory(${folder})
endforeach()

if(SONDE_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
endif()
