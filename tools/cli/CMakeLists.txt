find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_executable(stowtable_cli
  check_commands.cc
  command.cc
  file_commands.cc
  main.cc
  names.cc
  output.cc
  progress.cc
  reshard.cc
  row_commands.cc
  snapshot_commands.cc
  store_commands.cc
  table_commands.cc)
target_compile_definitions(stowtable_cli PRIVATE STOWTABLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(stowtable_cli PRIVATE
  stowtable::stowtable stowtable_internal CLI11::CLI11 nlohmann_json::nlohmann_json)
# CLI11 is slow to compile, and the work is done in the library: so one
# translation unit, lightly optimized.
set_target_properties(stowtable_cli PROPERTIES OUTPUT_NAME stowtable UNITY_BUILD ON)
target_compile_options(stowtable_cli PRIVATE $<IF:$<CONFIG:Release>,-O1,-O0>)
