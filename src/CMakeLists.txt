# One static library. Each layer's folder adds its own sources to it.
add_library(stowtable STATIC)
add_library(stowtable::stowtable ALIAS stowtable)
target_compile_features(stowtable PUBLIC cxx_std_20)
target_include_directories(stowtable PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(stowtable
  PUBLIC absl::status absl::statusor absl::time
  PRIVATE absl::flat_hash_map absl::strings RocksDB::rocksdb-shared fmt::fmt Threads::Threads ZLIB::ZLIB
          $<BUILD_INTERFACE:stowtable_internal>)

# Generated headers insist on the exact FlatBuffers version, so they are made
# here and never installed.
set(generated_dir "${PROJECT_BINARY_DIR}/generated")
file(GLOB schemas CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/schemas/*.fbs")
list(TRANSFORM schemas REPLACE "^.*/(.*)\\.fbs$" "${generated_dir}/\\1_generated.h"
     OUTPUT_VARIABLE generated_headers)
add_custom_command(OUTPUT ${generated_headers}
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o "${generated_dir}" ${schemas}
  DEPENDS ${schemas} VERBATIM)
add_custom_target(stowtable_schemas DEPENDS ${generated_headers})

# The private headers, for the library and for what is built beside it.
add_library(stowtable_internal INTERFACE)
add_dependencies(stowtable_internal stowtable_schemas)
target_include_directories(stowtable_internal INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(stowtable_internal SYSTEM INTERFACE "${generated_dir}"
  "${STOWTABLE_FLATBUFFERS_INCLUDE}" "${STOWTABLE_XXHASH_INCLUDE}"
  "${STOWTABLE_FP16_INCLUDE}")
target_link_libraries(stowtable_internal INTERFACE fmt::fmt absl::strings)

foreach(layer base schema rows dense storage snapshot table write view recovery
              engine api shard ops formats)
  add_subdirectory(${layer})
endforeach()
stowtable_unity_by_folder(stowtable)

add_subdirectory(c)
