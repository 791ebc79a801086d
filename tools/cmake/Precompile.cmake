# Precompiled headers. Parsing the dependencies is much of the cost of a unit.

# Builds them all, for clang-tidy, which needs nothing else compiled.
add_custom_target(stowtable_precompiled)

# stowtable_precompile(NAME [HEADER...]): a target to name after REUSE_FROM. It
# holds precompiled.h and these headers, with the current directory's flags.
function(stowtable_precompile name)
  set(empty "${CMAKE_CURRENT_BINARY_DIR}/${name}.cc")
  file(CONFIGURE OUTPUT "${empty}" CONTENT "")
  add_library(${name} OBJECT "${empty}")
  target_link_libraries(${name} PRIVATE absl::statusor fmt::fmt Threads::Threads)
  target_precompile_headers(${name} PRIVATE
    "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/precompiled.h" ${ARGN})
  add_dependencies(stowtable_precompiled ${name})
endfunction()

# Only checked builds do this. The release build shows that each layer includes
# what it uses, and shares its objects with the Python package's through ccache,
# which does not cache units that have a precompiled header.
function(stowtable_precompile_for_layers)
  stowtable_precompile(stowtable_layer_headers)
  get_directory_property(targets DIRECTORY src BUILDSYSTEM_TARGETS)
  # This one has flags of its own.
  list(REMOVE_ITEM targets stowtable_embedding)
  foreach(target ${targets} stowtable_c_objects)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL OBJECT_LIBRARY)
      target_precompile_headers(${target} REUSE_FROM stowtable_layer_headers)
    endif()
  endforeach()
endfunction()
