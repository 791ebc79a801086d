# find_package(stowtable) gives the target stowtable::stowtable. The library is
# static, so its users link its private dependencies too.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl CONFIG)
find_dependency(fmt CONFIG)
find_dependency(RocksDB CONFIG)
find_dependency(LibArchive)
find_dependency(ZLIB)

include("${CMAKE_CURRENT_LIST_DIR}/stowtableTargets.cmake")
