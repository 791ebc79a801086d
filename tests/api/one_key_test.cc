// Calls with one key take shortcuts, once a table has had many of them. These
// must answer as a batch does.

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>

#include "api/fixture.h"

namespace stowtable {
namespace {

class OneKey : public StoreTest {
 protected:
  // Asks for `key`, which is cached, until the shortest way answers.
  template <typename K, typename V>
  static bool OpenShortcut(const Table<K, V>& table, K key, size_t size = 1) {
    std::vector<V> out(size);
    return Eventually([&] {
      for (int i = 0; i < 1000; ++i) EXPECT_OK(table.Get(key, out).status());
      return internal::GetCached(table, key, out.data(), size * sizeof(V),
                                 internal::reader_number) !=
             internal::Presence::kUnknown;
    });
  }

  template <typename K>
  void CheckWidth(int64_t width) {
    const auto table = Must(store_.OpenTable<K, int16_t>(
        {.shared_name = fmt::format("{} {}", DTypeName(kDTypeOf<K>), width),
         .value_shape = {width}}));
    std::vector<K> keys(2000);
    std::iota(keys.begin(), keys.end(), -1000);
    std::vector<int16_t> values;
    for (const K key : keys) values.insert(values.end(), width, key);
    ASSERT_OK(table.Insert(keys, values));
    ASSERT_TRUE(OpenShortcut(table, K{0}, width));

    const uint64_t hits = Must(table.Stats()).hits;
    for (int number = -1500; number < 1500; ++number) {
      const auto key = static_cast<K>(number);
      const bool present = number >= -1000 && number < 1000;
      std::vector<int16_t> out(width, 7);
      ASSERT_EQ(Must(table.Get(key, out)), present);
      ASSERT_EQ(out, std::vector<int16_t>(width, present ? number : 0));
      ASSERT_OK(table.Find(key, 9, out));
      ASSERT_EQ(out, std::vector<int16_t>(width, present ? number : 9));
      ASSERT_EQ(Must(table.Contains(key)), present);
    }
    EXPECT_EQ(Must(table.Stats()).hits - hits, 9000U);
    std::vector<int16_t> out(values.size());
    ASSERT_OK(table.Find(keys, 0, out));
    EXPECT_EQ(out, values);
  }
};

TEST_F(OneKey, EachWidthOfKeyAndValueIsAnsweredAndCounted) {
  for (const int64_t width : {1, 2, 4, 32, 128, 150}) {
    CheckWidth<int64_t>(width);
    CheckWidth<int32_t>(width);
    CheckWidth<uint64_t>(width);
  }
}

TEST_F(OneKey, AKeyThatIsNotCachedIsNotTakenForAbsent) {
  ASSERT_OK(OpenInts().Replace(Range(0, 3000), Range(0, 3000)));
  Reopen({.memory_budget = 20'000});
  const IntTable table = OpenInts();
  ASSERT_OK(table.WaitUntilWarm());
  ASSERT_OK(table.Erase(1));
  ASSERT_TRUE(OpenShortcut(table, int64_t{1}));
  EXPECT_EQ(Must(table.Get(int64_t{1})), std::nullopt);
  EXPECT_EQ(Must(table.Get(int64_t{3000})), std::nullopt);
  EXPECT_EQ(Must(table.Get(int64_t{2999})), 2999);
}

TEST_F(OneKey, TheShortcutChecksAsMuchAsTheLongWay) {
  constexpr int64_t kKey = 1;
  const IntTable table = OpenInts();
  ASSERT_OK(table.Put(kKey, 5));
  ASSERT_TRUE(OpenShortcut(table, kKey));
  Ints two(2);
  Ints one(1);
  Mask mask(2);
  EXPECT_ERROR(table.Get(kKey, two), kInvalidArgument, "room");
  EXPECT_ERROR(table.Find(kKey, two, one), kInvalidArgument, "default");
  EXPECT_ERROR(table.Find(kKey, 0, one, mask), kInvalidArgument, "found");
  EXPECT_ERROR(table.AnyTable::Find(std::vector<int32_t>{1}, one, one),
               kInvalidArgument, "int32");

  const pid_t child = ::fork();
  if (child == 0)
    ::_exit(absl::IsFailedPrecondition(table.Get(kKey).status()) ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);

  ASSERT_OK(table.Replace(kKey, 6));
  EXPECT_EQ(Must(table.Get(kKey)), 6);
  ASSERT_TRUE(OpenShortcut(table, kKey));
  ASSERT_OK(store_.Close());
  for (int i = 0; i < 1000; ++i)
    ASSERT_TRUE(absl::IsFailedPrecondition(table.Get(kKey).status()));
}

}  // namespace
}  // namespace stowtable
