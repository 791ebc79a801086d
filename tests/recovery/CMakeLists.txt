stowtable_test(recovery_test LABEL recovery LIBRARIES ${CMAKE_DL_LIBS} RocksDB::rocksdb-shared
  SOURCES disk_model.cc format1.cc
  history.cc io_watch.cc main.cc model.cc specimen.cc victim.cc workload.cc
  damage_test.cc fault_test.cc kill_test.cc large_test.cc log_damage_test.cc
  odd_disk_test.cc partial_snapshots_test.cc power_cut_test.cc recover_test.cc)

# The sanitizers bring their own operator new.
if(NOT STOWTABLE_SANITIZE)
  target_sources(recovery_test PRIVATE
    allocation_test.cc allocation_watch.cc miss_test.cc)
endif()

# These two replace functions of the C and C++ libraries.
set_source_files_properties(allocation_watch.cc io_watch.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
