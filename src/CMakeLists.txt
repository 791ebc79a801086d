# One static library, made of the layers listed at the end of this file.
add_library(stowtable STATIC)
add_library(stowtable::stowtable ALIAS stowtable)
target_compile_features(stowtable PUBLIC cxx_std_20)
target_include_directories(stowtable PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(stowtable
  PUBLIC absl::status absl::statusor absl::time
  PRIVATE absl::flat_hash_map absl::strings RocksDB::rocksdb-shared fmt::fmt Threads::Threads
          LibArchive::LibArchive ZLIB::ZLIB)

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

# What every layer needs of the dependencies.
add_library(stowtable_common INTERFACE)
add_dependencies(stowtable_common stowtable_schemas)
target_include_directories(stowtable_common INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_include_directories(stowtable_common SYSTEM INTERFACE "${generated_dir}"
  "${STOWTABLE_FLATBUFFERS_INCLUDE}" "${STOWTABLE_XXHASH_INCLUDE}"
  "${STOWTABLE_FP16_INCLUDE}")
target_link_libraries(stowtable_common INTERFACE
  absl::flat_hash_map absl::statusor absl::strings absl::time fmt::fmt Threads::Threads)
if(STOWTABLE_CHECKED)
  target_link_libraries(stowtable_common INTERFACE absl::synchronization)
  target_link_libraries(stowtable PRIVATE absl::synchronization)
endif()

# All the private headers, for the bindings, the tools and the tests.
add_library(stowtable_internal INTERFACE)
target_include_directories(stowtable_internal INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(stowtable_internal INTERFACE stowtable_common)

# stowtable_layer(FOLDER USES...): compiles the folder into the library. It can
# include only its own headers and those of the layers that it uses, directly or
# not. For that each layer gets an include root of its own, in which a link to
# its folder is the only entry.
function(stowtable_layer folder)
  set(root "${PROJECT_BINARY_DIR}/layers/${folder}")
  file(MAKE_DIRECTORY "${root}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${folder}" "${root}/${folder}" SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cc")
  list(TRANSFORM ARGN PREPEND stowtable_ OUTPUT_VARIABLE used)
  add_library(stowtable_${folder} OBJECT ${sources})
  target_include_directories(stowtable_${folder} PUBLIC "${root}")
  target_link_libraries(stowtable_${folder} PUBLIC stowtable_common ${used})
  target_sources(stowtable PRIVATE $<TARGET_OBJECTS:stowtable_${folder}>)
endfunction()

stowtable_layer(base)
stowtable_layer(schema base)
stowtable_layer(rows schema)
stowtable_layer(dense rows)
stowtable_layer(storage rows)
stowtable_layer(snapshot rows)
stowtable_layer(table dense storage)
stowtable_layer(write table)
stowtable_layer(view snapshot)
stowtable_layer(recovery storage view)
stowtable_layer(engine write recovery)
stowtable_layer(api engine)
stowtable_layer(ops schema)
stowtable_layer(formats schema)
stowtable_layer(shard view)
stowtable_layer(embedding schema)

target_link_libraries(stowtable_storage PRIVATE RocksDB::rocksdb-shared)
target_link_libraries(stowtable_formats PRIVATE LibArchive::LibArchive ZLIB::ZLIB)
target_include_directories(stowtable_formats SYSTEM PRIVATE
  "${STOWTABLE_FAST_FLOAT_INCLUDE}" "${STOWTABLE_JSON_INCLUDE}")
# Initial values have the same bits everywhere, so each operation rounds by
# itself. Without errno, square roots vectorize.
target_compile_options(stowtable_embedding PRIVATE
  -fno-fast-math -ffp-contract=off -fno-math-errno)

add_subdirectory(c)
