#include "table/fixture.h"

namespace stowtable::test {
namespace {

class Drafts : public CachedTableTest {
 protected:
  void SetUp() override {
    Make({{"a", "old"}, {"b", "old"}});
    draft_.emplace(*table_, Must(table_->Current()));
  }
  void TearDown() override { draft_.reset(); }
  std::optional<Record> ToRecord() { return Must(draft_->ToRecord(0, 0)); }

  std::optional<internal::Draft> draft_;
};

// What the record's own bytes say, as a later opening will read them.
std::vector<std::string> Stored(const Record& record) {
  const std::string bytes(record.encoded.view().substr(sizeof record.header));
  const Batch batch = Must(DecodeBatch(bytes, kWordsLayout));
  std::vector<std::string> changes;
  changes.reserve(batch.size());
  for (size_t i = 0; i < batch.size(); ++i) {
    changes.push_back(fmt::format("{}={}", batch[i].key,
                                  batch[i].removed ? "-" : batch[i].value));
  }
  return changes;
}

TEST_F(Drafts, APlainInsertIsTheCallersOwnRows) {
  const BatchBuffer rows = BatchOf({{"a", "1"}, {"c", "2"}});
  draft_->Borrow(rows.batch());
  const Record record = ToRecord().value();
  EXPECT_EQ(record.batch.keys.data(), rows.batch().keys.data());
  EXPECT_EQ(record.batch.values.data(), rows.batch().values.data());
  EXPECT_EQ(Stored(record), (std::vector<std::string>{"a=1", "c=2"}));
  EXPECT_EQ(record.header.state.rows, 3);
}

TEST_F(Drafts, AKeyThatRepeatsIsRecordedOnceWithItsLastValue) {
  BatchBuffer rows(kWordsLayout);
  for (const Row& row : {Row{"c", "1"}, Row{"a", "2"}, Row{"c", "3"}})
    rows.Add(row);
  draft_->Borrow(rows.batch());
  const Record record = ToRecord().value();
  EXPECT_EQ(Stored(record), (std::vector<std::string>{"c=3", "a=2"}));
  EXPECT_EQ(record.header.state.rows, 3);
}

TEST_F(Drafts, CopiedRowsNeedNotLastAndOnlyRealRemovalsAreRecorded) {
  const BatchBuffer first = BatchOf({{"c", "1"}, {"d", "2"}});
  draft_->Borrow(first.batch());
  draft_->Copy(
      BatchOf({{"a", "-"}, {"c", "-"}, {"e", std::string(40, 'e')}}).batch());
  const Record record = ToRecord().value();
  EXPECT_EQ(Stored(record), (std::vector<std::string>{
                                "d=2", "e=" + std::string(40, 'e'), "a=-"}));
  EXPECT_EQ(record.header.state.rows, 3);
}

TEST_F(Drafts, RemovingAbsentKeysWritesNothing) {
  const BatchBuffer rows = BatchOf({{"absent", "-"}});
  draft_->Borrow(rows.batch());
  EXPECT_FALSE(ToRecord().has_value());
}

}  // namespace
}  // namespace stowtable::test
