find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Tests spend their time in the library, and would take far longer to optimize.
add_compile_options(-O0)

# Programs and libraries can share a precompiled header only if they agree on
# this flag, and CMake would give programs -fPIE.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
add_compile_options(-fPIC)

if(STOWTABLE_CHECKED OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_compile_definitions(STOWTABLE_FEWER_STEPS)
endif()

add_library(stowtable_test_strings OBJECT support/strings.cc)
target_compile_options(stowtable_test_strings PRIVATE -O2)

add_library(stowtable_test_support STATIC
  support/pause.cc support/support.cc support/surroundings.cc)
target_include_directories(stowtable_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(stowtable_test_support PRIVATE
  STOWTABLE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(stowtable_test_support PUBLIC
  stowtable::stowtable stowtable_internal GTest::gtest GTest::gtest_main)
target_sources(stowtable_test_support PRIVATE $<TARGET_OBJECTS:stowtable_test_strings>)

stowtable_precompile(stowtable_test_headers support/precompiled.h)
target_link_libraries(stowtable_test_headers PRIVATE GTest::gtest)
target_precompile_headers(stowtable_test_support REUSE_FROM stowtable_test_headers)

# stowtable_test(NAME SOURCES file... [LABEL label] [LIBRARIES target...])
# One program, each of whose tests is a ctest test. The target <label>_tests
# builds the programs with that label.
function(stowtable_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABEL" "SOURCES;LIBRARIES")
  if(NOT arg_LABEL)
    set(arg_LABEL unit)
  endif()
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE stowtable_test_support ${arg_LIBRARIES})
  target_precompile_headers(${name} REUSE_FROM stowtable_test_headers)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES PROPERTIES LABELS ${arg_LABEL} TIMEOUT 600)
  if(NOT TARGET ${arg_LABEL}_tests)
    add_custom_target(${arg_LABEL}_tests)
  endif()
  add_dependencies(${arg_LABEL}_tests ${name})
endfunction()

add_subdirectory(base)
add_subdirectory(schema)
add_subdirectory(rows)
add_subdirectory(dense)
add_subdirectory(storage)
add_subdirectory(snapshot)
add_subdirectory(table)
add_subdirectory(write)
add_subdirectory(view)
add_subdirectory(engine)
add_subdirectory(api)
add_subdirectory(shard)
add_subdirectory(embedding)
add_subdirectory(ops)
add_subdirectory(formats)
if(STOWTABLE_BUILD_TOOLS)
  add_subdirectory(cli)
endif()
add_subdirectory(c)
add_subdirectory(fuzz)
add_subdirectory(recovery)
add_subdirectory(compatibility)
