// Numbers that do not fit a table's integers, and arrays read as another type.

#include <cmath>
#include <limits>

#include "api/fixture.h"

namespace stowtable {
namespace {

using Narrowing = StoreTest;

constexpr int64_t kTwoTo32 = int64_t{1} << 32;

TEST_F(Narrowing, EveryCallRefusesAKeyThatDoesNotFit) {
  const auto table =
      Must(store_.OpenTable<int32_t, int64_t>({.shared_name = "t"}));
  ASSERT_OK(table.Put(0, 7));
  Ints out(1);
  for (const absl::Status& status :
       {table.Put(kTwoTo32, 1), table.Insert({int64_t{5}, kTwoTo32}, {1, 1}),
        table.Erase(kTwoTo32), table.Remove({kTwoTo32}),
        table.Replace(kTwoTo32, 1), table.Accumulate(kTwoTo32, 1),
        table.Find(kTwoTo32, 0, out), table.FindOrInsert(kTwoTo32, 0, out),
        table.AssignIds(kTwoTo32, out), table.Get(kTwoTo32).status(),
        table.Contains(kTwoTo32).status()}) {
    EXPECT_ERROR(status, kInvalidArgument,
                 "the key 4294967296 does not fit in int32");
  }
  EXPECT_EQ(Must(table.Get(0)), 7);
  EXPECT_EQ(Must(table.Size()), 1);
}

TEST_F(Narrowing, ANegativeNumberIsNoUnsignedKey) {
  const auto table =
      Must(store_.OpenTable<uint64_t, int16_t>({.shared_name = "t"}));
  ASSERT_OK(table.Insert({UINT64_MAX, 0}, {7, 8}));
  for (const absl::Status& status :
       {table.Put(-1, 1), table.Remove({0, -1}), table.Accumulate(-1, 1),
        table.Get(int64_t{-1}).status()}) {
    EXPECT_ERROR(status, kInvalidArgument, "the key -1 does not fit in uint64");
  }
  EXPECT_ERROR(table.AnyTable::Remove(Ints{-1}), kInvalidArgument,
               "uint64, not int64");
  EXPECT_EQ(Must(table.Get(~0ULL)), 7);
  EXPECT_EQ(Must(table.Get(0)), 8);
}

TEST_F(Narrowing, ValuesAndDefaultsAreCheckedToTheirLimits) {
  const auto table =
      Must(store_.OpenTable<int64_t, int8_t>({.shared_name = "t"}));
  EXPECT_OK(table.Insert({INT64_MIN, INT64_MAX}, {-128, 127}));
  EXPECT_ERROR(table.Put(1, 128), kInvalidArgument, "the value 128");
  EXPECT_ERROR(table.Put(1, -129), kInvalidArgument, "the value -129");
  EXPECT_ERROR(table.Accumulate(1, 256), kInvalidArgument, "in int8");
  std::vector<int8_t> out(1);
  EXPECT_ERROR(table.FindOrInsert(1, 300, out), kInvalidArgument, "300");
  EXPECT_OK(table.Put(uint64_t{INT64_MAX}, size_t{1}));
  EXPECT_ERROR(table.Put(UINT64_MAX, 1), kInvalidArgument,
               "18446744073709551615");
  EXPECT_EQ(Must(table.Size()), 2);

  const auto counts =
      Must(store_.OpenTable<int64_t, uint64_t>({.shared_name = "counts"}));
  EXPECT_ERROR(counts.Put(1, -1), kInvalidArgument, "-1");
  EXPECT_OK(counts.Accumulate({1, 1}, {5, -1}));
  EXPECT_EQ(Must(counts.Get(1)), 4);
  EXPECT_ERROR(counts.Accumulate({1, 1}, {-1, 0.5}), kInvalidArgument, "0.5");
  const auto flags =
      Must(store_.OpenTable<int64_t, bool>({.shared_name = "flags"}));
  EXPECT_OK(flags.Insert({1, 2}, {true, false}));
  EXPECT_ERROR(flags.Put(1, 256), kInvalidArgument, "256");
}

TEST_F(Narrowing, FloatsEnumsAndClassesAreCheckedAsTheirNumbers) {
  const auto table =
      Must(store_.OpenTable<int32_t, int64_t>({.shared_name = "t"}));
  EXPECT_OK(table.Put(3.0, -0x1p63));
  for (const double number : {0.5, 0x1p63, std::nan(""), -HUGE_VAL}) {
    EXPECT_ERROR(table.Put(3, number), kInvalidArgument, "does not fit");
  }
  enum Wide : int64_t { kSmall = 4, kLarge = kTwoTo32 };
  EXPECT_OK(table.Put(kSmall, kLarge));
  EXPECT_ERROR(table.Put(kLarge, 1), kInvalidArgument, "does not fit");
  const std::atomic<int64_t> counter = kTwoTo32;
  EXPECT_ERROR(table.Put(counter, 1), kInvalidArgument, "does not fit");
  EXPECT_EQ(Must(table.Get(3)), INT64_MIN);
  EXPECT_EQ(Must(table.Get(4)), kTwoTo32);
}

TEST(ArrayAs, AnotherTypeGivesNothing) {
  Array numbers(DType::kInt32, 4);
  EXPECT_EQ(numbers.as<int32_t>().size(), 4);
  EXPECT_EQ(numbers.as<const uint32_t>().size(), 4);
  EXPECT_TRUE(numbers.as<int64_t>().empty());
  EXPECT_TRUE(numbers.as<float>().empty());
  EXPECT_TRUE(std::as_const(numbers).as<std::string>().empty());
  EXPECT_EQ(Must(numbers.checked_as<int32_t>()).size(), 4);
  EXPECT_ERROR(numbers.checked_as<double>(), kInvalidArgument,
               "int32 cannot be read as float64");

  EXPECT_TRUE(Array(DType::kFloat32, 1).as<int32_t>().empty());
  EXPECT_TRUE(Array(DType::kString, 1).as<std::string_view>().empty());
  EXPECT_TRUE(Array(DType::kFloat16, 1).as<BFloat16>().empty());
  EXPECT_EQ(Array(DType::kFloat16, 1).as<uint16_t>().size(), 1);
  EXPECT_EQ(Array(DType::kBool, 1).as<uint8_t>().size(), 1);
}

}  // namespace
}  // namespace stowtable
