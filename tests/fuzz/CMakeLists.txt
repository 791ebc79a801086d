option(STOWTABLE_FUZZ "Build the fuzz targets with libFuzzer (needs clang)" OFF)

# stowtable_fuzzer(NAME SOURCES file... [LIBRARIES target...])
# The sources define what fuzz.h declares. With STOWTABLE_FUZZ the program is a
# libFuzzer; without, it is a test that runs the seeds and mutations of them.
function(stowtable_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  if(NOT STOWTABLE_FUZZ)
    stowtable_test(${name} SOURCES ${arg_SOURCES} "${here}/mutation_test.cc"
                   LIBRARIES ${arg_LIBRARIES})
    target_compile_definitions(${name} PRIVATE STOWTABLE_FUZZER=${name})
    return()
  endif()
  add_executable(${name} ${arg_SOURCES} "${here}/write_seeds.cc")
  # libFuzzer comes first on the link line, so its main() is the one taken.
  target_link_libraries(${name} PRIVATE stowtable_test_support ${arg_LIBRARIES})
  # STOWTABLE_SANITIZE, which also instruments the library, overrides "address".
  set(flags -fsanitize=fuzzer)
  if(NOT STOWTABLE_SANITIZE)
    set(flags -fsanitize=fuzzer,address)
  endif()
  target_compile_options(${name} PRIVATE ${flags})
  target_link_options(${name} PRIVATE ${flags})
  if(NOT TARGET fuzzers)
    add_custom_target(fuzzers)
  endif()
  add_dependencies(fuzzers ${name})
endfunction()

stowtable_fuzzer(batch_fuzzer SOURCES batch_fuzzer.cc)
stowtable_fuzzer(page_fuzzer SOURCES page_fuzzer.cc LIBRARIES RocksDB::rocksdb-shared)
stowtable_fuzzer(snapshot_fuzzer SOURCES snapshot_fuzzer.cc LIBRARIES stowtable_fake_table)
stowtable_fuzzer(formats_fuzzer SOURCES formats_fuzzer.cc)
