# The C interface, compiled once for libstowtable_c and the Python module.
add_library(stowtable_c_objects OBJECT
  callbacks.cc embedding.cc fields.cc handles.cc options.cc registry.cc report.cc
  store.cc table.cc tensorflow.cc view.cc)
target_compile_definitions(stowtable_c_objects PRIVATE
  STOWTABLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(stowtable_c_objects PUBLIC stowtable stowtable_internal)

# The library stays loaded, since its exit and fork handlers may yet run.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(stowtable_c_objects INTERFACE
  "LINKER:--version-script=${exports},-z,nodelete")
set_property(TARGET stowtable_c_objects PROPERTY INTERFACE_LINK_DEPENDS "${exports}")

add_library(stowtable_c SHARED)
add_library(stowtable::c ALIAS stowtable_c)
target_link_libraries(stowtable_c PRIVATE stowtable_c_objects)
target_include_directories(stowtable_c INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(stowtable_c PROPERTIES EXPORT_NAME c SOVERSION 1)
