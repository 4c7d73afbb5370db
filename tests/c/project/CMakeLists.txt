# A user's project, which gets bpecore in the way that its options choose.
cmake_minimum_required(VERSION 3.16)
project(user C)

if(URL)
    include(FetchContent)
    FetchContent_Declare(bpecore GIT_REPOSITORY ${URL} GIT_TAG main)
    FetchContent_MakeAvailable(bpecore)
elseif(FOLDER)
    add_subdirectory(${FOLDER} bpecore)
else()
    find_package(bpecore ${VERSION} REQUIRED)
endif()

add_executable(encode ../../../examples/encode.c)
target_link_libraries(encode PRIVATE bpecore::bpecore)
