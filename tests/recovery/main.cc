#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "recovery/victim.h"
#include "support/page_sizes.h"

int main(int argc, char** argv) {
  // So that small stores take every path of folds, merges and their deletions.
  stowtable::run_sizes = stowtable::test::kTinyPages;
  // A few rows of "weights". With a file for each row the tests take too long.
  stowtable::run_sizes.segment = 24 << 10;
  if (argc > 1 && argv[1] == stowtable::test::kVictimFlag) {
    return stowtable::test::VictimMain(argv + 2);
  }
  // Thousands of small stores are made and removed, so prefer memory. IoWatch
  // needs the canonical path.
  std::error_code error;
  const auto memory = std::filesystem::space("/dev/shm", error);
  if (!error && memory.available > (1U << 30)) {
    ::setenv("TEST_TMPDIR", "/dev/shm/", /*overwrite=*/0);
  }
  const auto folder = std::filesystem::canonical(testing::TempDir()) / "";
  ::setenv("TEST_TMPDIR", folder.c_str(), /*overwrite=*/1);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
