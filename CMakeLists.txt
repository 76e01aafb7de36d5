cmake_minimum_required(VERSION 3.22)
project(livebytes VERSION 0.1.0 LANGUAGES C CXX)

option(LIVEBYTES_TESTS "Build the unit tests and the programs that the live tests trace" ON)
option(LIVEBYTES_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${LIVEBYTES_WERROR}>:-Werror>)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
include(cmake/Library.cmake)

add_subdirectory(userspace)
add_subdirectory(exporters)
if(LIVEBYTES_TESTS)
  add_subdirectory(tests)
endif()
