# No versions are asked for: Debian's RocksDB package matches only its own.
find_package(Threads REQUIRED)
find_package(RocksDB CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED GLOBAL)
find_package(fmt CONFIG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)
find_package(FlatBuffers CONFIG REQUIRED NAMES flatbuffers FlatBuffers)

# Used as headers alone.
find_path(STOWTABLE_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED)
find_path(STOWTABLE_XXHASH_INCLUDE xxhash.h REQUIRED)
find_path(STOWTABLE_FP16_INCLUDE fp16.h REQUIRED)
find_path(STOWTABLE_FAST_FLOAT_INCLUDE fast_float/fast_float.h REQUIRED)
find_path(STOWTABLE_JSON_INCLUDE nlohmann/json.hpp REQUIRED)
