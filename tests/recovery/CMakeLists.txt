stowtable_test(recovery_test LABEL recovery LIBRARIES ${CMAKE_DL_LIBS} RocksDB::rocksdb-shared
  SOURCES disk_model.cc format1.cc
  history.cc io_watch.cc main.cc model.cc specimen.cc victim.cc workload.cc
  damage_test.cc fault_test.cc kill_test.cc large_test.cc log_damage_test.cc
  odd_disk_test.cc partial_snapshots_test.cc power_cut_test.cc recover_test.cc)

if(STOWTABLE_SANITIZE)
  # No sanitizer preset runs these tests, so they are built only when named.
  set_target_properties(recovery_test PROPERTIES EXCLUDE_FROM_ALL ON)
else()
  # The sanitizers bring their own operator new.
  target_sources(recovery_test PRIVATE
    allocation_test.cc allocation_watch.cc miss_test.cc)
endif()

# These two replace functions of the C and C++ libraries. They are optimized,
# since every allocation and all I/O go through them.
set_source_files_properties(allocation_watch.cc io_watch.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O2)
