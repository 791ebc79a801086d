# An outside project. It fetches stowtable from STOWTABLE_SOURCE if that is set,
# and otherwise finds it installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(STOWTABLE_SOURCE)
  include(FetchContent)
  FetchContent_Declare(stowtable
    SOURCE_DIR "${STOWTABLE_SOURCE}" BINARY_DIR "${STOWTABLE_BINARY}")
  # The folder and the launcher spare the test from compiling it all again.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${STOWTABLE_LAUNCHER})
  FetchContent_MakeAvailable(stowtable)
  unset(CMAKE_CXX_COMPILER_LAUNCHER)
  foreach(target stowtable_test_support stowtable_cli example_basic)
    if(TARGET ${target})
      message(FATAL_ERROR "Embedding stowtable brought ${target} with it")
    endif()
  endforeach()
else()
  find_package(stowtable 0.1 REQUIRED)
endif()

add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE stowtable::stowtable)
