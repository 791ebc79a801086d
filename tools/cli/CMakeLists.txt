find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# The command, compiled once for the program and the Python module.
add_library(stowtable_cli_objects OBJECT
  check_commands.cc
  command.cc
  file_commands.cc
  names.cc
  output.cc
  progress.cc
  reshard.cc
  row_commands.cc
  run.cc
  snapshot_commands.cc
  store_commands.cc
  table_commands.cc)
target_compile_definitions(stowtable_cli_objects PRIVATE
  STOWTABLE_VERSION="${PROJECT_VERSION}")
target_include_directories(stowtable_cli_objects INTERFACE "${PROJECT_SOURCE_DIR}/tools")
target_link_libraries(stowtable_cli_objects PRIVATE
  stowtable::stowtable stowtable_internal CLI11::CLI11 nlohmann_json::nlohmann_json)
# CLI11 is slow to compile, and the work is done in the library: so one
# translation unit, lightly optimized.
set_target_properties(stowtable_cli_objects PROPERTIES UNITY_BUILD ON)
target_compile_options(stowtable_cli_objects PRIVATE $<IF:$<CONFIG:Release>,-O1,-O0>)

add_executable(stowtable_cli main.cc)
target_link_libraries(stowtable_cli PRIVATE stowtable_cli_objects)
set_target_properties(stowtable_cli PROPERTIES OUTPUT_NAME stowtable)
