#include "rows/source.h"

#include <map>
#include <random>

#include "rows/merge.h"
#include "support/support.h"

namespace stowtable {
namespace {

// Keys with their values, of which "-" stands for a removal.
using Listing = std::vector<std::pair<std::string, std::string>>;

constexpr Layout kListed{kVariableWidth, kVariableWidth, true};

// Gives `step` rows at a time from one buffer, so that a batch kept too long
// shows. A row's stamp is the size of its value.
BatchSourcePtr Listed(const Listing& rows, size_t step = 2,
                      const absl::Status& end = {}) {
  return SourceOf([=, next = size_t{0}, buffer = BatchBuffer(kListed)]() mutable
                  -> absl::StatusOr<Batch> {
    if (next == rows.size() && !end.ok()) return end;
    for (buffer.Clear(); next < rows.size() && buffer.size() < step; ++next) {
      const auto& [key, value] = rows[next];
      buffer.Add(Row{key, value, std::ssize(value), value == "-"});
    }
    return buffer.batch();
  });
}

absl::StatusOr<Listing> Drain(const BatchSourcePtr& source) {
  Listing rows;
  for (BatchReader in;; in.Advance()) {
    if (absl::Status status = in.Refill(*source); !status.ok()) return status;
    if (in.done()) break;
    const Row row = in.row();
    EXPECT_EQ(row.stamp, std::ssize(row.value));
    rows.emplace_back(row.key, row.removed ? "-" : row.value);
  }
  EXPECT_EQ(test::Must(source->Next()).size(), 0U) << "the end must last";
  return rows;
}

TEST(MergeLayers, TheFirstLayerWithAKeyWins) {
  std::mt19937_64 random(test::Seed());
  for (int round = 0; round < 300; ++round) {
    std::map<std::string, std::string> wanted;
    std::vector<BatchSourcePtr> layers;
    size_t given = 0;
    for (int layer = 0; layer < round % 6; ++layer) {
      std::map<std::string, std::string> rows;
      for (size_t i = random() % (layer % 2 == 0 ? 12 : 90); i > 0; --i) {
        std::string key(random() % 7, 'a');
        for (char& byte : key) byte = random() % 2 == 0 ? 'a' : '\xff';
        // Some are so wide that their stretch is passed on and not copied.
        const size_t width = random() % 8 == 0 ? 9000 : 1;
        rows[key] = random() % 4 == 0 ? "-" : std::string(width, 'a' + layer);
      }
      wanted.insert(rows.begin(), rows.end());
      given += rows.size();
      layers.push_back(Listed({rows.begin(), rows.end()}, 1 + random() % 40));
    }
    size_t repeats = 0;
    const auto count = [&](const Row& kept, const Row& dropped) {
      EXPECT_EQ(kept.key, dropped.key);
      EXPECT_EQ(kept.removed ? "-" : kept.value, wanted[std::string(kept.key)]);
      ++repeats;
    };
    ASSERT_EQ(test::Must(Drain(MergeLayers(kListed, std::move(layers), count))),
              Listing(wanted.begin(), wanted.end()));
    ASSERT_EQ(repeats, given - wanted.size());
  }
}

TEST(MergeLayers, PassesOnALongStretchWithoutCopyingIt) {
  BatchBuffer old(kListed);
  for (int i = 1000; i < 3000; ++i)
    old.Add(Row{std::to_string(i), "twelve bytes", 12});
  const BatchSourcePtr merged =
      MergeLayers(kListed, Listed({{"2000", "new"}}),
                  SourceOf([left = old.batch()]() mutable {
                    return std::exchange(left, {});
                  }));
  const Batch before = test::Must(merged->Next());
  EXPECT_EQ(before.size(), 1000U);
  EXPECT_EQ(before.values.data(), old.batch().values.data());
  EXPECT_EQ(test::Must(merged->Next()).values[0], "new");
  const Batch after = test::Must(merged->Next());
  EXPECT_EQ(after.size(), 999U);
  EXPECT_EQ(after.values.data(), old.batch().values[1001].data());

  // A stretch starts in the middle of its columns, which its encoding must not.
  const std::string bytes(test::Must(EncodeBatch(after)).view());
  EXPECT_EQ(test::Must(DecodeBatch(bytes, kListed)).keys[0], "2001");
}

TEST(MergeLayers, AnErrorIsNotAnEnd) {
  EXPECT_ERROR(
      Drain(MergeLayers(kListed,
                        Listed({{"a", "1"}}, 2, absl::DataLossError("torn")),
                        Listed({{"b", "2"}}))),
      kDataLoss, "torn");
}

TEST(LiveRows, DropsRemovalsAndChecksCountAndOrder) {
  for (const size_t step : {1, 2, 3}) {
    const auto live = [step](const Listing& rows, int64_t expected) {
      return Drain(LiveRows(Listed(rows, step), expected, "here"));
    };
    const Listing rows = {{"", "1"}, {"a", "-"}, {"b", "2"}};
    EXPECT_EQ(test::Must(live(rows, 2)), (Listing{{"", "1"}, {"b", "2"}}));
    EXPECT_ERROR(live(rows, 3), kDataLoss, "here: found 2 of its 3");
    EXPECT_ERROR(live(rows, 1), kDataLoss, "more than its 1");
    EXPECT_ERROR(live({{"b", ""}, {"a", ""}}, 2), kDataLoss,
                 "row 2 is out of order");
    EXPECT_ERROR(live({{"a", ""}, {"a", ""}}, 2), kDataLoss, "out of order");
  }
}

}  // namespace
}  // namespace stowtable
