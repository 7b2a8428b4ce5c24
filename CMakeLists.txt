cmake_minimum_required(VERSION 3.20)
project(weir VERSION 0.1.0 LANGUAGES C ASM)

set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
option(WEIR_FUZZ "Build tests/fuzz/*.c with libFuzzer (needs clang)" OFF)
option(WEIR_LTO "Optimise across files in a Release build" ON)
option(WEIR_LAZY "Load the large libraries on first use, where the machine allows" ON)

# What scripts/setup fetched because the system lacks it.
if(DEFINED ENV{WEIR_DEPS})
    set(WEIR_DEPS "$ENV{WEIR_DEPS}")
else()
    set(WEIR_DEPS "${PROJECT_SOURCE_DIR}/.deps")
endif()

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1") # Without NDEBUG: assertions stay on.
if(WEIR_LTO AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
    string(APPEND CMAKE_C_FLAGS_RELEASE " -flto=auto")
    set(CMAKE_AR "${CMAKE_C_COMPILER_AR}")
    set(CMAKE_RANLIB "${CMAKE_C_COMPILER_RANLIB}")
endif()

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 PCRE2_CODE_UNIT_WIDTH=8
                        WEIR_VERSION="${PROJECT_VERSION}")
# Messages are cut to their buffers on purpose, which gcc would report at some -O levels only.
add_compile_options(-Wall -Wextra -Werror -fstack-protector-strong
                    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
                    $<$<C_COMPILER_ID:Clang>:-Wno-missing-field-initializers>)
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,relro)
if(WEIR_SANITIZE)
    add_compile_options(-fsanitize=${WEIR_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${WEIR_SANITIZE})
endif()
if(WEIR_FUZZ)
    add_compile_options($<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(REMOVE_ITEM sources "${PROJECT_SOURCE_DIR}/src/cli/main.c")
add_library(weir_core STATIC ${sources})
target_include_directories(weir_core PUBLIC src)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SMALL REQUIRED IMPORTED_TARGET sqlite3 yaml-0.1 libpcre2-8 zlib libzstd liblz4
                  libxxhash)
target_link_libraries(weir_core PUBLIC PkgConfig::SMALL Threads::Threads m ${CMAKE_DL_LIBS})

include(cmake/lazy.cmake)
pkg_check_modules(LARGE REQUIRED libcurl libpq rdkafka libmicrohttpd icu-i18n icu-uc libcrypto)
target_include_directories(weir_core SYSTEM PUBLIC ${LARGE_INCLUDE_DIRS})
foreach(name curl pq rdkafka microhttpd icui18n icuuc crypto)
    find_library(LIBRARY_${name} ${name} HINTS ${LARGE_LIBRARY_DIRS} REQUIRED)
    weir_link_lazily(weir_core "${LIBRARY_${name}}")
endforeach()

# Files built into the program, as globs from the top of the project. See base/embedded.h.
set(WEIR_EMBED web/*)
include(cmake/wasmtime.cmake OPTIONAL)

list(TRANSFORM WEIR_EMBED PREPEND "${PROJECT_SOURCE_DIR}/")
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${WEIR_EMBED})
add_custom_command(
    OUTPUT embedded_files.c
    COMMAND ${CMAKE_COMMAND} "-DFILES=${embedded}" "-DOUTPUT=${PROJECT_BINARY_DIR}/embedded_files.c"
            -P cmake/embed.cmake
    DEPENDS ${embedded} cmake/embed.cmake
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    VERBATIM)
target_sources(weir_core PRIVATE "${PROJECT_BINARY_DIR}/embedded_files.c")

add_executable(weir src/cli/main.c)
target_link_libraries(weir PRIVATE weir_core)

enable_testing()
add_custom_target(unit_tests)
pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*_test.c)
if(CMOCKA_FOUND)
    foreach(source ${unit_tests})
        cmake_path(GET source STEM name)
        add_executable(${name} EXCLUDE_FROM_ALL "${source}")
        target_link_libraries(${name} PRIVATE weir_core PkgConfig::CMOCKA)
        add_dependencies(unit_tests ${name})
        add_test(NAME ${name} COMMAND ${name})
    endforeach()
endif()

include(cmake/fuzz.cmake)
