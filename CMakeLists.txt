# The C library, as the target bpecore::bpecore. docs/guides/c-library.md shows how to use it.
cmake_minimum_required(VERSION 3.16...3.31)

if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_CURRENT_BINARY_DIR)
    message(FATAL_ERROR "Building here would overwrite the Makefile: use `cmake -B build/cmake`.")
endif()

file(STRINGS csrc/bpecore.h version_line REGEX "^#define BPE_VERSION_STRING ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(bpecore VERSION ${version} LANGUAGES C)
include(GNUInstallDirs)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(BPECORE_INSTALL "Install the library, its header and its package files" ${is_top_level})
option(BPECORE_PORTABLE "Leave SIMD out" OFF)
option(BPECORE_BPE_ONLY "Leave Unigram and WordPiece out" OFF)

# ---- The library: static, or shared with BUILD_SHARED_LIBS ----

file(GLOB sources CONFIGURE_DEPENDS csrc/core/*.c csrc/core/*/*.c)
add_library(bpecore ${sources})
add_library(bpecore::bpecore ALIAS bpecore)
set_target_properties(bpecore PROPERTIES
    C_STANDARD 11
    C_STANDARD_REQUIRED ON
    C_VISIBILITY_PRESET hidden
    DEFINE_SYMBOL BPE_BUILD_SHARED
    POSITION_INDEPENDENT_CODE ON
    PUBLIC_HEADER csrc/bpecore.h
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR})

# The header has a folder of its own, so that the private ones cannot hide a program's headers.
configure_file(csrc/bpecore.h include/bpecore.h COPYONLY)
target_include_directories(bpecore INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)

if(BPECORE_PORTABLE)
    target_compile_definitions(bpecore PRIVATE BPE_PORTABLE)
endif()
if(BPECORE_BPE_ONLY)
    target_compile_definitions(bpecore PRIVATE BPE_NO_UNIGRAM BPE_NO_WORDPIECE)
endif()
if(MINGW)
    target_link_options(bpecore PRIVATE -static-libgcc) # or the DLL would need another beside it
endif()
if(MSVC)
    target_compile_options(bpecore PRIVATE /utf-8)
elseif(NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
    # With no build type, CMake would leave the library unoptimized.
    target_compile_options(bpecore PRIVATE $<$<CONFIG:>:-O3>)
endif()

# ---- Installing ----

if(BPECORE_INSTALL)
    include(CMakePackageConfigHelpers)
    set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/bpecore)
    install(TARGETS bpecore EXPORT bpecore INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT bpecore FILE bpecore-config.cmake NAMESPACE bpecore::
            DESTINATION ${package_folder})
    write_basic_package_version_file(bpecore-config-version.cmake COMPATIBILITY SameMajorVersion)
    install(FILES ${PROJECT_BINARY_DIR}/bpecore-config-version.cmake DESTINATION ${package_folder})

    # `cmake --install --prefix` may choose the prefix later, so these start from the file's place.
    set(LIBDIR "\${pcfiledir}/..")
    file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    set(INCLUDEDIR "\${libdir}/${to_headers}")
    set(VERSION ${PROJECT_VERSION})
    configure_file(tools/make/install/bpecore.pc.in bpecore.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/bpecore.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
