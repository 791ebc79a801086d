# The peers are dependencies of this program alone. They are compiled with the
# library's own flags.
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_path(STOWTABLE_LMDB_INCLUDE lmdb.h REQUIRED)
find_library(STOWTABLE_LMDB_LIBRARY lmdb REQUIRED)

add_executable(stowtable_bench
  bench.cc child.cc counters.cc disk_watch.cc figure.cc main.cc memory_limit.cc
  probes.cc race.cc report.cc workload.cc
  contenders/contender.cc contenders/lmdb.cc contenders/maps.cc
  contenders/ours.cc contenders/rocksdb.cc
  groups/budget.cc groups/disk.cc groups/feed.cc groups/find.cc groups/growth.cc
  groups/keys.cc groups/live_view.cc groups/long_keys.cc groups/memory.cc groups/mixed.cc groups/outsize.cc
  groups/reader.cc groups/restore.cc groups/scale.cc groups/shrink.cc
  groups/single.cc groups/snapshot.cc groups/stalls.cc groups/tables.cc
  groups/threads.cc groups/write.cc)
# The hash maps are compiled alone, lest a larger unit change what is inlined,
# and the replaced operator new likewise.
set_source_files_properties(contenders/maps.cc counters.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(stowtable_bench PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/..")
target_include_directories(stowtable_bench SYSTEM PRIVATE "${STOWTABLE_LMDB_INCLUDE}")
set_source_files_properties(probes.cc PROPERTIES COMPILE_DEFINITIONS
  STOWTABLE_BENCH_COMPILER="${CMAKE_CXX_COMPILER_ID}\ ${CMAKE_CXX_COMPILER_VERSION},\ $<CONFIG>")
target_link_libraries(stowtable_bench PRIVATE
  stowtable::stowtable stowtable_internal absl::cleanup absl::flat_hash_map
  absl::strings absl::synchronization
  Boost::headers CLI11::CLI11 nlohmann_json::nlohmann_json
  RocksDB::rocksdb-shared "${STOWTABLE_LMDB_LIBRARY}" Threads::Threads
  ${CMAKE_DL_LIBS})
