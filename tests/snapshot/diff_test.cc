#include <cmath>
#include <complex>
#include <limits>

#include "snapshot/views.h"

namespace stowtable::test {
namespace {

using Kind = TableDiff::Kind;
using Change = TableDiff::Change;

TEST(Diff, CountsRowsAndListsTheFirstKeysInOrder) {
  FakeTable left = FakeTable::Numbers("t", 10);
  FakeTable right = left;
  right.Put(-5, 0);
  right.Remove(2);
  right.Put(4, 1);
  right.Put(5, 1);
  left.Put(100, 0);
  const TempDir dir;
  WriteSmall(dir / "right", {right});
  const auto diffs = Must(
      Diff(ViewOf({left}), Must(View::Open(dir / "right")), {.max_keys = 3}));
  ASSERT_EQ(diffs.size(), 1U);
  const TableDiff& diff = diffs[0];
  EXPECT_EQ(diff.kind, Kind::kRowsDiffer);
  EXPECT_EQ(std::tie(diff.same, diff.changed, diff.only_left, diff.only_right),
            std::tuple(7, 2, 2, 1));
  std::vector<std::pair<int64_t, Change>> keys;
  keys.reserve(diff.first_keys.size());
  for (const auto& [key, change] : diff.first_keys) {
    keys.emplace_back(key.as<int64_t>()[0], change);
  }
  EXPECT_EQ(keys, (decltype(keys){{-5, Change::kOnlyRight},
                                  {2, Change::kOnlyLeft},
                                  {4, Change::kChanged}}));
  EXPECT_EQ(Must(Diff(ViewOf({right}), ViewOf({left})))[0].only_right, 2);
}

TEST(Diff, HasOneEntryForEachTableOfEitherSide) {
  const auto diffs =
      Must(Diff(ViewOf({FakeTable::Numbers("a", 1), FakeTable::Numbers("c", 3),
                        FakeTable::Numbers("d", 4)}),
                ViewOf({FakeTable::Numbers("b", 2), FakeTable({"", "c"}),
                        FakeTable::Numbers("d", 4, 0, 9)})));
  std::vector<std::tuple<std::string, Kind, int64_t, int64_t, int64_t>> rows;
  rows.reserve(diffs.size());
  for (const TableDiff& diff : diffs) {
    rows.emplace_back(diff.name.shared_name, diff.kind, diff.same,
                      diff.only_left, diff.only_right);
  }
  EXPECT_EQ(rows, (decltype(rows){{"a", Kind::kOnlyLeft, 0, 1, 0},
                                  {"b", Kind::kOnlyRight, 0, 0, 2},
                                  {"c", Kind::kTypesDiffer, 0, 3, 0},
                                  {"d", Kind::kSame, 4, 0, 0}}));
}

// Compares two rows that end in `a` and in `b`.
template <typename T>
bool Agree(T a, T b, double tolerance) {
  const auto view = [](T last) {
    FakeTable table(
        {.shared_name = "t", .value_dtype = kDTypeOf<T>, .value_shape = {2}});
    const std::array value = {T{}, last};
    table.Put(KeyOf(0), {reinterpret_cast<const char*>(&value), sizeof value});
    return ViewOf({table});
  };
  return Must(Diff(view(a), view(b), {.tolerance = tolerance})).at(0).kind ==
         Kind::kSame;
}

TEST(Diff, ToleranceAppliesToEachFloatingPointType) {
  for (const double tolerance : {0.0, 0.24, 0.25}) {
    const bool same = tolerance == 0.25;
    EXPECT_EQ(Agree(1.0F, 1.25F, tolerance), same);
    EXPECT_EQ(Agree(1.25, 1.0, tolerance), same);
    EXPECT_EQ(Agree(Float16::FromFloat(1), Float16::FromFloat(1.25), tolerance),
              same);
    EXPECT_EQ(
        Agree(BFloat16::FromFloat(1), BFloat16::FromFloat(1.25), tolerance),
        same);
    EXPECT_EQ(Agree<std::complex<float>>({1, 1}, {1, 1.25}, tolerance), same);
    EXPECT_EQ(Agree<std::complex<double>>({1, 1}, {1, 1.25}, tolerance), same);
  }
  EXPECT_FALSE(Agree(1, 2, 10));
}

TEST(Diff, ZerosNansAndInfinities) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_FALSE(Agree(0.0, -0.0, 0));
  EXPECT_TRUE(Agree(0.0, -0.0, 1e-9));
  EXPECT_TRUE(Agree(kNan, kNan, 0));
  EXPECT_FALSE(Agree(kNan, -kNan, 0));
  EXPECT_TRUE(Agree(kNan, -kNan, 1e-9));
  EXPECT_FALSE(Agree(kNan, 1.0, kInfinity));
  EXPECT_FALSE(Agree(kInfinity, -kInfinity, 1e300));
  EXPECT_TRUE(Agree<std::complex<double>>({kInfinity, 1}, {kInfinity, 2}, 1));
}

TEST(Diff, FailsOnABadToleranceDamageOrRequest) {
  const TempDir dir;
  WriteVersion(dir / "s", 1);
  const View view = Must(View::Open(dir / "s"));
  for (const double tolerance : {-1.0, std::nan("")}) {
    EXPECT_ERROR(Diff(view, view, {.tolerance = tolerance}), kInvalidArgument,
                 "tolerance");
  }
  EXPECT_ERROR(
      Diff(view, view, {.progress = [](int64_t, int64_t) { return false; }}),
      kCancelled, "");
  DamageRows(dir / "s");
  EXPECT_ERROR(Diff(view, view), kDataLoss, dir / "s");
}

}  // namespace
}  // namespace stowtable::test
