find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)

stowtable_test(cli_test LABEL cli
  SOURCES backups_test.cc docs_test.cc files_test.cc head_test.cc live_test.cc
          rows_test.cc shell.cc snapshots_test.cc tables_test.cc
          terminal_test.cc usage_test.cc "${PROJECT_SOURCE_DIR}/tools/cli/progress.cc"
  LIBRARIES nlohmann_json::nlohmann_json OpenSSL::Crypto)
target_include_directories(cli_test PRIVATE "${PROJECT_SOURCE_DIR}/tools/cli")
target_compile_definitions(cli_test PRIVATE
  STOWTABLE_BIN_DIR="$<TARGET_FILE_DIR:stowtable_cli>")
set_target_properties(cli_test PROPERTIES UNITY_BUILD ON)
add_dependencies(cli_test stowtable_cli)

if(STOWTABLE_BUILD_EXAMPLES)
  target_sources(cli_test PRIVATE examples_test.cc)
  add_dependencies(cli_test example_basic example_demo example_replica example_trainer)
endif()
