#include <atomic>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "absl/strings/str_replace.h"
#include "ops/replay.h"
#include "support/support.h"

namespace stowtable::ops {
namespace {

void ReplayFolder(bool reopen) {
  const char* folder = std::getenv("STOWTABLE_TRACES");
  const std::vector<std::string> scenarios = test::Must(ReadScenarios(
      folder != nullptr ? folder : test::SourcePath("tests/ops/conformance")));
  if (folder == nullptr) {
    EXPECT_EQ(scenarios.size(), 178U);
  }
  // Each has its own store, and much of its time is spent waiting for syncs.
  std::atomic<size_t> next = 0;
  std::vector<std::thread> workers(4);
  for (std::thread& worker : workers) {
    worker = std::thread([&] {
      for (size_t i = next++; i < scenarios.size(); i = next++) {
        EXPECT_OK(Replay(scenarios[i], reopen));
      }
    });
  }
  for (std::thread& worker : workers) worker.join();
  std::cout << "replayed " << scenarios.size() << " scenarios\n";
}

TEST(Conformance, ScenariosReplay) { ReplayFolder(false); }

TEST(Conformance, ScenariosReplayWithARestartBetweenSteps) {
  ReplayFolder(true);
}

TEST(Conformance, TheReplayNoticesWhatIsWrong) {
  const std::string scenario = R"({"name": "n", "steps": [
    {"op": "MutableHashTableV2", "id": "t", "shared_name": "t",
     "key_dtype": "int64", "value_dtype": "float32", "expect": {}},
    {"op": "LookupTableFindV2", "table": "t",
     "keys": {"dtype": "int64", "shape": [1], "data": [7]},
     "default_value": {"dtype": "float32", "shape": [], "data": [0]},
     "expect": {"values": {"dtype": "float32", "shape": [ 1 ], "data": [0.0]}}},
    {"op": "LookupTableSizeV2", "table": "t", "expect": {"size": 0}}]})";
  const auto with = [&scenario](const char* from, const char* to) {
    return Replay(absl::StrReplaceAll(scenario, {{from, to}}), false);
  };
  EXPECT_OK(Replay(scenario, false));
  EXPECT_ERROR(with("[0.0]", "[-0.0]"), kInternal, "step 1");
  EXPECT_ERROR(with("[ 1 ]", "[1, 1]"), kInternal, "values differs");
  EXPECT_ERROR(with("\"size\": 0", "\"size\": 1"), kInternal, "size differs");
  EXPECT_ERROR(with("\"expect\": {}", "\"error\": \"NOT_FOUND\""), kInternal,
               "wanted NOT_FOUND, got OK");
  EXPECT_ERROR(with("SizeV2", "SizeV9"), kInternal, "unknown op");

  const test::TempDir empty;
  EXPECT_ERROR(ReadScenarios(empty.path()), kInvalidArgument, "no scenarios");
  EXPECT_ERROR(ReadScenarios(empty / "x"), kInvalidArgument, "no scenarios");
}

}  // namespace
}  // namespace stowtable::ops
