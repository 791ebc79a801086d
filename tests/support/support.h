// What all tests share.

#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define ASSERT_OK(...) ASSERT_TRUE(::stowtable::test::IsOk(__VA_ARGS__))
#define EXPECT_OK(...) EXPECT_TRUE(::stowtable::test::IsOk(__VA_ARGS__))
// EXPECT_ERROR(call, kNotFound, "part of the message")
#define EXPECT_ERROR(call, code, text) \
  EXPECT_TRUE(::stowtable::test::IsError(call, absl::StatusCode::code, text))

namespace stowtable::test {

testing::AssertionResult IsOk(const absl::Status& status);
testing::AssertionResult IsError(const absl::Status& status,
                                 absl::StatusCode code, std::string_view text);
template <typename T>
testing::AssertionResult IsOk(const absl::StatusOr<T>& result) {
  return IsOk(result.status());
}
template <typename T>
testing::AssertionResult IsError(const absl::StatusOr<T>& result,
                                 absl::StatusCode code, std::string_view text) {
  return IsError(result.status(), code, text);
}

// The value, or an exception that fails the test with the status.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// A new directory under TEST_TMPDIR or /tmp, removed with its content.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const {
    return path_ + "/" + std::string(name);
  }

 private:
  std::string path_;
};

// STOWTABLE_SEED if set, else a fixed number. Printed, so a failure can be
// rerun.
uint64_t Seed();

// How many of a random test's steps to take. Under a sanitizer or an emulator
// each takes several times as long.
constexpr int Steps([[maybe_unused]] int steps, [[maybe_unused]] int fewer) {
#ifdef STOWTABLE_FEWER_STEPS
  return fewer;
#else
  return steps;
#endif
}
constexpr int Steps(int steps) { return Steps(steps, steps / 3); }

// A path below the root of the source tree.
std::string SourcePath(std::string_view relative);

std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, std::string_view bytes);

}  // namespace stowtable::test
