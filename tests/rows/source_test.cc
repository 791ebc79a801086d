#include "rows/source.h"

#include <map>
#include <random>

#include "support/support.h"

namespace stowtable {
namespace {

// Keys with their values, of which "-" stands for a removal.
using Listing = std::vector<std::pair<std::string, std::string>>;

class ListedRows final : public RowSource {
 public:
  explicit ListedRows(Listing rows, absl::Status end = {})
      : rows_(std::move(rows)), end_(std::move(end)) {}

  absl::StatusOr<const Row*> Next() override {
    EXPECT_LE(next_, rows_.size()) << "called again after the end";
    if (next_++ >= rows_.size()) {
      if (!end_.ok()) return end_;
      return nullptr;
    }
    // Reused, so that a row kept too long shows.
    current_ = rows_[next_ - 1];
    row_ = {current_.first, current_.second, 0, current_.second == "-"};
    return &row_;
  }

 private:
  Listing rows_;
  absl::Status end_;
  size_t next_ = 0;
  Listing::value_type current_;
  Row row_;
};

absl::StatusOr<Listing> Drain(const RowSourcePtr& source) {
  Listing rows;
  while (true) {
    const absl::StatusOr<const Row*> row = source->Next();
    if (!row.ok()) return row.status();
    if (*row == nullptr) return rows;
    rows.emplace_back((*row)->key, (*row)->removed ? "-" : (*row)->value);
  }
}

TEST(MergeRows, TheLastSourceWithAKeyWins) {
  std::mt19937_64 random(test::Seed());
  for (int round = 0; round < 300; ++round) {
    std::map<std::string, std::string> wanted;
    std::vector<RowSourcePtr> sources;
    for (int source = 0; source < round % 6; ++source) {
      std::map<std::string, std::string> rows;
      for (size_t i = random() % 12; i > 0; --i) {
        const std::string key(random() % 5, random() % 2 == 0 ? 'a' : '\xff');
        wanted[key] = rows[key] =
            random() % 4 == 0 ? "-" : std::to_string(source);
      }
      sources.push_back(
          std::make_unique<ListedRows>(Listing(rows.begin(), rows.end())));
    }
    ASSERT_EQ(test::Must(Drain(MergeRows(std::move(sources)))),
              Listing(wanted.begin(), wanted.end()));
  }
}

TEST(MergeRows, AnErrorIsNotAnEnd) {
  std::vector<RowSourcePtr> sources;
  sources.push_back(std::make_unique<ListedRows>(Listing{{"a", "1"}},
                                                 absl::DataLossError("torn")));
  sources.push_back(std::make_unique<ListedRows>(Listing{{"b", "2"}}));
  EXPECT_ERROR(Drain(MergeRows(std::move(sources))), kDataLoss, "torn");
}

TEST(LiveRows, DropsRemovalsAndChecksCountAndOrder) {
  const auto live = [](Listing rows, int64_t expected) {
    return Drain(LiveRows(std::make_unique<ListedRows>(std::move(rows)),
                          expected, "here"));
  };
  const Listing rows = {{"", "1"}, {"a", "-"}, {"b", "2"}};
  EXPECT_EQ(test::Must(live(rows, 2)), (Listing{{"", "1"}, {"b", "2"}}));
  EXPECT_ERROR(live(rows, 3), kDataLoss, "here: found 2 of its 3");
  EXPECT_ERROR(live(rows, 1), kDataLoss, "more than its 1");
  EXPECT_ERROR(live({{"b", ""}, {"a", ""}}, 2), kDataLoss, "out of order");
  EXPECT_ERROR(live({{"a", ""}, {"a", ""}}, 2), kDataLoss, "out of order");
}

}  // namespace
}  // namespace stowtable
