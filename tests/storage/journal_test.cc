// The journal, folds, and the views that join the two.

#include <rocksdb/db.h>

#include <random>

#include "storage/fixture.h"
#include "storage/journal_layers.h"
#include "storage/keys.h"
#include "storage/seal.h"
#include "storage/table_view.h"

namespace stowtable::test {
namespace {

class Journal : public StorageTest {
 protected:
  void Write(const Words& changes) {
    Change(rows_, changes);
    state_.rows = std::ssize(rows_);
    const BatchBuffer batch = BatchOf(changes);
    const Record record = Must(MakeRecord({state_}, batch.batch()));
    ASSERT_OK(AppendRecords(
        *database_, std::array{Append{table_->family.get(), &record}}, false));
    state_ = record.header.state;
  }
  Status Read(std::vector<Words>* batches = nullptr) const {
    return ReadJournal(*table_, {}, start_, state_.position.number,
                       [batches](const Record& record) {
                         const auto source =
                             SourceOf([left = record.batch]() mutable {
                               return std::exchange(left, {});
                             });
                         if (batches != nullptr)
                           batches->push_back(Drain(*source));
                         return OkStatus();
                       });
  }
  TableSourcePtr View() const { return Must(ViewTable(table_)); }
  Seal StoredSeal() const {
    return Must(
        ReadSeal(std::make_shared<SegmentHome>(table_->family, table_->layout),
                 table_->initial));
  }
  JournalLayers Layers() const {
    return Must(ReadLayers(*table_, {}, start_, state_.position));
  }
  rocksdb::DB& db() const { return database_->db(); }
  rocksdb::ColumnFamilyHandle* family() const {
    return table_->family->handle();
  }

  const StoredTablePtr table_ = NewTable();
  const Position start_ = table_->initial.position;
  TableState state_ = table_->initial;
  Words rows_;
};

TEST_F(Journal, GivesBackEachBatchInOrder) {
  const std::vector<Words> written = {
      {{"a", "1"}, {"b", "2"}}, {{"a", "-"}}, {{"", std::string(9000, 'x')}}};
  for (const Words& changes : written) Write(changes);
  std::vector<Words> read;
  ASSERT_OK(Read(&read));
  EXPECT_EQ(read, written);
  EXPECT_EQ(Must(NewestState(*table_, {}, table_->initial)), state_);
}

TEST_F(Journal, AMissingRecordShowsWhereverItWas) {
  for (const char* key : {"a", "b", "c"}) Write({{key, "1"}});
  for (const uint64_t number : {3, 2, 1}) {
    ASSERT_TRUE(db().Delete({}, family(), JournalKey(number)).ok());
    EXPECT_ERROR(Read(), kDataLoss, fmt::format("write {} is missing", number));
  }
}

TEST_F(Journal, AnyChangedByteShows) {
  Write({{"a", "1"}});
  Write({{"b", "2"}});
  std::string sound;
  ASSERT_TRUE(db().Get({}, family(), JournalKey(1), &sound).ok());
  for (size_t i = 0; i < sound.size(); ++i) {
    std::string damaged = sound;
    damaged[i] ^= 1;
    ASSERT_TRUE(db().Put({}, family(), JournalKey(1), damaged).ok());
    EXPECT_ERROR(Read(), kDataLoss, "write 1 in its journal is damaged") << i;
  }
}

TEST_F(Journal, AFoldSealsAndTrimsOnlyWhatItWasGiven) {
  Write({{"a", "1"}});
  const TableState folded = state_;
  Write({{"b", "2"}});
  // The second try stands for one after a failure to trim.
  for (int tries = 0; tries < 2; ++tries) {
    ASSERT_OK(Fold(*table_, folded));
    EXPECT_EQ(StoredSeal().state, folded);
    EXPECT_EQ(SurvivingHeaders(*table_, 0).size(), 1U);
    EXPECT_EQ(Drain(*Must(View()->Scan())), rows_);
  }
}

TEST_F(Journal, ATrimPastTheSealShowsALostFold) {
  Write({{"a", "1"}});
  ASSERT_OK(TrimJournal(*table_->family, 1));
  EXPECT_ERROR(ReadSeal(table_->folded->home(), table_->initial), kDataLoss,
               "writes 1 to 1 are missing");
}

TEST_F(Journal, AViewSortsOnlyWhatIsNewSinceTheLast) {
  Words many;
  for (int i = 0; i < 5000; ++i) many[std::to_string(i)] = "old";
  Write(many);
  const std::weak_ptr first = Layers().at(0);
  for (int i = 0; i < 200; ++i) {
    Write({{std::to_string(i), "new"}});
    ASSERT_OK(View()->Scan());
    const JournalLayers layers = Layers();
    ASSERT_EQ(layers.at(0), first.lock());
    ASSERT_LE(layers.size(), 10U);
  }
  // Even with the record gone, since no reader goes back to it.
  ASSERT_TRUE(db().Delete({}, family(), JournalKey(1)).ok());
  EXPECT_EQ(Drain(*Must(View()->Scan())), rows_);
  ASSERT_OK(Fold(*table_, state_));
  EXPECT_TRUE(first.expired());
  EXPECT_EQ(Drain(*Must(View()->Scan())), rows_);
}

TEST_F(Journal, AViewFromBeforeAFoldLeavesNoLayersBehind) {
  Write({{"a", "1"}});
  const RocksSnapshot before = Must(database_->TakeSnapshot());
  ASSERT_OK(Fold(*table_, state_));
  const std::weak_ptr layer =
      Must(ReadLayers(*table_, before, start_, state_.position)).at(0);
  EXPECT_TRUE(layer.expired());
}

TEST_F(Journal, WhatAFoldStoresDoesNotDependOnWhoHasRead) {
  Words hot;
  for (int i = 0; i < 3000; ++i) hot[std::to_string(i)] = "value";
  Write(hot);
  ASSERT_OK(View()->Scan());
  Write(hot);
  ASSERT_OK(Fold(*table_, state_));
  const Seal seal = StoredSeal();
  ASSERT_EQ(seal.change_lists.size(), 1U);
  EXPECT_EQ(seal.change_lists[0].since, 0U);
  EXPECT_EQ(seal.change_lists[0].weight, 3002U)
      << "each key and each record once";
}

TEST_F(Journal, AScanLeavesItsViewHoldingNoJournal) {
  Write({{"a", "1"}});
  const TableSourcePtr view = View();
  ASSERT_OK(view->Scan());
  const std::weak_ptr layer = Layers().at(0);
  ASSERT_OK(Fold(*table_, state_));
  EXPECT_TRUE(layer.expired());
  database_->Close();
  EXPECT_ERROR(view->Scan(), kFailedPrecondition, "closed");
}

// Views are read late and out of order, so they meet layers of other instants.
TEST_F(Journal, ViewsAndDeltasAgreeWithAModelAcrossFolds) {
  struct Moment {
    TableSourcePtr view;
    Words rows;
  };
  std::mt19937_64 random(Seed());
  Words all_keys;
  std::vector<Moment> moments = {{View(), rows_}};
  for (int step = 0; step < 150; ++step) {
    Words changes;
    for (size_t i = 1 + random() % (step % 9 == 0 ? 40 : 4); i > 0; --i) {
      changes[std::to_string(random() % 60)] =
          random() % 3 == 0 ? "-" : std::to_string(step);
    }
    all_keys.insert(changes.begin(), changes.end());
    Write(changes);
    moments.push_back({View(), rows_});
    const auto recent = [&] {
      return moments.size() - 1 -
             random() % std::min<size_t>(moments.size(), 6);
    };
    if (random() % 15 == 0) {
      ASSERT_OK(Fold(*table_, state_));
    }

    const size_t later = recent();
    const auto& [view, rows] = moments[later];
    ASSERT_EQ(Drain(*Must(view->Scan())), rows);
    ASSERT_EQ(LookUp(all_keys, std::bind_front(&TableSource::Find, view)),
              rows);
    const Moment& earlier = moments[random() % (later + 1)];
    const BatchSourcePtr delta =
        Must(view->ScanChanges(earlier.view->state().position));
    ASSERT_NE(delta, nullptr);
    Words patched = earlier.rows;
    Change(patched, Drain(*delta));
    ASSERT_EQ(patched, rows);
  }
}

TEST_F(Journal, GivesNoDeltaFromAnotherHistory) {
  Write({{"a", "1"}});
  Position look_alike = state_.position;
  ++look_alike.chain;
  Write({{"b", "2"}});
  EXPECT_EQ(Must(View()->ScanChanges(look_alike)), nullptr);
  ASSERT_OK(Fold(*table_, state_));
  EXPECT_EQ(Must(View()->ScanChanges(look_alike)), nullptr);

  ASSERT_TRUE(db().Delete({}, family(), ChangesKey(0, 1)).ok());
  EXPECT_ERROR(Must(View()->ScanChanges(start_))->Next(), kDataLoss,
               "change list is missing");
}

}  // namespace
}  // namespace stowtable::test
