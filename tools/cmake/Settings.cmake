# Compiler settings for this directory and below, so that they do not reach a
# project that embeds ours.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

add_compile_options(-Wall -Wextra -fno-semantic-interposition)
# GCC 12 warns about correct std::string code (its bug 105329).
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)

add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wthread-safety>)

option(STOWTABLE_CHECKED "Assert internal invariants and the lock order" OFF)
if(STOWTABLE_CHECKED)
  add_compile_options(-DSTOWTABLE_CHECKED -UNDEBUG)
endif()

set(STOWTABLE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")
if(STOWTABLE_SANITIZE)
  # Optimizing instrumented code takes longer than the tests would save.
  add_compile_options(-fsanitize=${STOWTABLE_SANITIZE} -fno-sanitize-recover=all
                      -O0 -g1 -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${STOWTABLE_SANITIZE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND STOWTABLE_SANITIZE MATCHES undefined)
    add_compile_options(
      "-fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/ubsan-ignorelist.txt")
  endif()
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=mold STOWTABLE_HAVE_MOLD)
  if(STOWTABLE_HAVE_MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

# With CMAKE_UNITY_BUILD, as in the presets, each program is one translation
# unit and the library one for each folder. Parsing the dependencies' headers is
# most of the cost of a small file.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
