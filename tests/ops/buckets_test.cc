// The hash itself is checked against TensorFlow's arrays by replay.cc.

#include <numeric>
#include <random>

#include "ops/tensors.h"

namespace stowtable::ops {
namespace {

// That a search finds each entry, and that nothing else is there.
void ExpectLoadable(const Entries& entries, const DenseAttrs& dense) {
  const Entries buckets = Must(ToBuckets(entries, dense));
  const size_t width = dense.empty_key.elements.size();
  for (int64_t i = 0; i < entries.keys.shape[0]; ++i) {
    const auto row =
        Probe(buckets.keys,
              Elements(entries.keys.elements).Slice(i * width, width), dense);
    ASSERT_TRUE(row.has_value()) << i;
    ASSERT_EQ(buckets.values.elements.as<int64_t>()[*row],
              entries.values.elements.as<int64_t>()[i]);
  }
  EXPECT_EQ(Must(FromBuckets(buckets, dense)).keys.shape, entries.keys.shape);
}

TEST(Buckets, CollidingKeysTakeTheTriangularOffsets) {
  EXPECT_EQ(
      Must(ToBuckets({Ints({6, 14, 22, 7}), Ints({1, 2, 3, 4})}, Sentinels())),
      (Entries{IntColumn({7, 22, -1, -1, -1, -1, 6, 14}),
               IntColumn({4, 3, 0, 0, 0, 0, 1, 2})}));
}

TEST(Buckets, EveryKindOfKeyLiesWhereASearchFindsIt) {
  std::mt19937_64 random(test::Seed());
  std::vector<int64_t> numbers(300);
  std::vector<int64_t> strided;
  std::vector<int32_t> narrow;
  std::vector<std::string> strings;
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = static_cast<int64_t>(random());
    strided.push_back(static_cast<int64_t>(i << 32));
    narrow.push_back(-3 - static_cast<int32_t>(i) * 77);
    strings.push_back(std::string(i % 20, '\xff') + std::to_string(i));
  }
  const Tensor values = Ints(numbers);
  ExpectLoadable({values, values}, Sentinels());
  ExpectLoadable({Ints(strided), values}, Sentinels());
  ExpectLoadable({Strings(strings), values},
                 {Strings({""}, Shape{}), Strings({"x"}, Shape{}), 4, 0.99F});
  ExpectLoadable(
      {Make(narrow, Shape{300, 1}), values},
      {Make<int32_t>({-1}, Shape{1}), Make<int32_t>({-2}, Shape{1}), 4});
  ExpectLoadable(
      {Make(std::vector<uint64_t>(numbers.begin(), numbers.end()), {}), values},
      {Make<uint64_t>({0}, Shape{}), Make<uint64_t>({UINT64_MAX}, Shape{}), 4});
  numbers.resize(100);
  ExpectLoadable({Strings(strings, Shape{100, 3}), Ints(numbers)},
                 {Strings({"", "", ""}), Strings({"", "", "x"}), 4});
}

TEST(Buckets, TheirNumberFollowsTheLoadFactor) {
  const auto count = [](size_t entries, int64_t initial, float factor) {
    std::vector<int64_t> keys(entries);
    std::iota(keys.begin(), keys.end(), 0);
    return ToBuckets({Ints(keys), Ints(keys)},
                     {Int(-1), Int(-2), initial, factor});
  };
  EXPECT_EQ(Must(count(0, 4, 0.8F)).keys.shape, (Shape{4, 1}));
  EXPECT_EQ(Must(count(4, 4, 0.5F)).keys.shape[0], 8);
  EXPECT_EQ(Must(count(5, 4, 0.5F)).keys.shape[0], 16);
  EXPECT_EQ(Must(count(4, 4, 0.9999999F)).keys.shape[0], 8);
  EXPECT_EQ(Must(count(1, 64, 0.5F)).keys.shape[0], 64);
  EXPECT_ERROR(count(1, 4, 1e-30F), kInvalidArgument, "buckets");
  EXPECT_ERROR(count(1, 2 * kMaxBuckets, 0.5F), kInvalidArgument, "from 4 to");
}

TEST(Buckets, OfAnyTwoRowsTheOneThatASearchReachesFirstIsKept) {
  constexpr int64_t kRows = 32;
  std::vector<int64_t> rows(kRows);
  std::iota(rows.begin(), rows.end(), 0);
  for (const int64_t key : {0, 5, 31, -77}) {
    for (int64_t a = 0; a < kRows; ++a) {
      for (int64_t b = 0; b < a; ++b) {
        std::vector<int64_t> keys(kRows, -2);
        keys[a] = keys[b] = key;
        const Entries buckets{IntColumn(keys), IntColumn(rows)};
        const auto first = static_cast<int64_t>(
            Probe(buckets.keys, Int(key).elements, Sentinels()).value());
        ASSERT_EQ(Must(FromBuckets(buckets, Sentinels())).values,
                  IntColumn({first}));
      }
    }
  }
}

TEST(Buckets, BadInputIsRefused) {
  const DenseAttrs dense = Sentinels();
  EXPECT_ERROR(ToBuckets({Ints({1, 1}), Ints({1, 2})}, dense), kInvalidArgument,
               "distinct");
  EXPECT_ERROR(ToBuckets({Ints({1, -2}), Ints({1, 2})}, dense),
               kInvalidArgument, "deleted_key");
  EXPECT_ERROR(ToBuckets({Ints({1, 2}), Ints({1})}, dense), kInvalidArgument,
               "shape [1], not [2]");
  EXPECT_ERROR(ToBuckets({Ints({1}), Int(1)}, dense), kInvalidArgument, "rank");
  EXPECT_ERROR(ToBuckets({Ints({}), Ints({}, Shape{0, INT64_MAX, 2})}, dense),
               kResourceExhausted, "no room");
  EXPECT_ERROR(FromBuckets({IntColumn({1}), Ints({1})}, dense),
               kInvalidArgument, "rank 2");
  EXPECT_ERROR(
      FromBuckets({Strings({"a"}, Shape{1, 1}), IntColumn({1})}, dense),
      kInvalidArgument, "must be string, not int64");
}

}  // namespace
}  // namespace stowtable::ops
