find_package(nlohmann_json CONFIG REQUIRED)

stowtable_test(ops_test SOURCES buckets_test.cc defects_test.cc ops_test.cc)
stowtable_test(conformance_test LABEL conformance
  SOURCES conformance_test.cc replay.cc LIBRARIES nlohmann_json::nlohmann_json)
