// What the tests of the public API share.

#pragma once

#include <atomic>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "stowtable/store.h"
#include "support/support.h"

namespace stowtable {

using test::Must;
using Ints = std::vector<int64_t>;
using Mask = std::vector<uint8_t>;
using IntTable = Table<int64_t, int64_t>;
using IntMap = std::map<int64_t, int64_t>;

// With these, a few writes fill the journal and a few rows the cache.
inline constexpr uint64_t kTinyJournal = 4096;
inline constexpr uint64_t kTinyBudget = 2000;

inline Ints Range(int64_t first, int64_t end) {
  Ints numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

// The values of a table of scalars, with -1 for an absent key.
inline Ints Lookup(const IntTable& table, const Ints& keys) {
  Ints values(keys.size());
  EXPECT_OK(table.Find(keys, -1, values));
  return values;
}

// The rows of a table of scalars, by way of its cursor.
inline IntMap Content(const IntTable& table) {
  IntMap content;
  auto rows = table.Rows();
  for (const auto [key, value] : rows) content[key[0]] = value[0];
  EXPECT_OK(rows.status());
  return content;
}

// The cache, the count and the disk must all agree.
inline testing::AssertionResult Holds(const IntTable& table,
                                      const IntMap& wanted) {
  Ints keys;
  Ints values;
  for (const auto& [key, value] : wanted) {
    keys.push_back(key);
    values.push_back(value);
  }
  const IntMap content = Content(table);
  if (content != wanted) {
    return testing::AssertionFailure()
           << "its cursor gives " << testing::PrintToString(content);
  }
  if (Must(table.Size()) != std::ssize(wanted)) {
    return testing::AssertionFailure() << "its size is " << Must(table.Size());
  }
  if (const Ints got = Lookup(table, keys); got != values) {
    return testing::AssertionFailure()
           << "Find gives " << testing::PrintToString(got);
  }
  return testing::AssertionSuccess();
}

// Waits for the background. The limit only keeps a failure from hanging.
template <typename Condition>
bool Eventually(const Condition& condition) {
  const absl::Time limit = absl::Now() + absl::Seconds(60);
  while (!condition()) {
    if (absl::Now() > limit) return false;
    absl::SleepFor(absl::Milliseconds(2));
  }
  return true;
}

// A store whose clock moves only when told to.
class StoreTest : public testing::Test {
 protected:
  static constexpr absl::Time kStart = absl::FromUnixSeconds(1'700'000'000);

  void Reopen(StoreOptions options = {}) {
    ASSERT_OK(store_.Close());
    store_ = Open(std::move(options));
  }
  IntTable OpenInts(const std::string& name = "t",
                    TableOptions options = {}) const {
    options.shared_name = name;
    return Must(store_.OpenTable<int64_t, int64_t>(options));
  }
  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    for (const TableInfo& table : Must(store_.ListTables())) {
      names.push_back(table.options.shared_name);
    }
    return names;
  }
  absl::Time Now() const { return kStart + absl::Seconds(seconds_.load()); }

  test::TempDir dir_;
  const std::string path_ = dir_ / "store";
  std::atomic<int64_t> seconds_ = 0;
  Store store_ = Open({});

 private:
  Store Open(StoreOptions options) const {
    options.clock = [this] { return Now(); };
    return Must(Store::Open(path_, options));
  }
};

// For suites that run both with no budget and with kTinyBudget.
class TinyStoreTest : public StoreTest,
                      public testing::WithParamInterface<uint64_t> {
 protected:
  void SetUp() override { ReopenTiny(); }
  void ReopenTiny(Durability durability = Durability::kProcessCrash) {
    Reopen({.durability = durability,
            .memory_budget = GetParam(),
            .max_journal_bytes = kTinyJournal});
  }
};

#define STOWTABLE_WITH_AND_WITHOUT_BUDGET(suite)                               \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(uint64_t{0}, kTinyBudget), \
                           [](const auto& budget) {                            \
                             return budget.param == 0 ? "NoBudget"             \
                                                      : "TinyBudget";          \
                           })

}  // namespace stowtable
