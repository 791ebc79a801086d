cmake_minimum_required(VERSION 3.25)
project(stowtable VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Durable lookup tables")

option(STOWTABLE_BUILD_TOOLS "Build the stowtable command" ${PROJECT_IS_TOP_LEVEL})
option(STOWTABLE_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/tools/cmake")
include(Settings)
include(Dependencies)

add_subdirectory(src)
if(STOWTABLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
