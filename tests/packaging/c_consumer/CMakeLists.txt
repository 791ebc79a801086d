# A project in C alone, which builds the C example against an installation.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C)

find_package(stowtable REQUIRED)
add_executable(consumer ../../../examples/basic.c)
target_link_libraries(consumer PRIVATE stowtable::c)
