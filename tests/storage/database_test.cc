#include <rocksdb/db.h>

#include "storage/fixture.h"
#include "storage/keys.h"
#include "support/pause.h"

namespace stowtable::test {
namespace {

using Databases = StorageTest;

TEST_F(Databases, CloseWaitsForAGuardAndRefusesLaterOnes) {
  Database::OpenGuard guard = Must(database_->KeepOpen());
  auto closing = Start([this] { database_->Close(); });
  while (database_->KeepOpen().ok()) std::this_thread::yield();
  EXPECT_ERROR(database_->KeepOpen(), kFailedPrecondition, "closed");
  std::string value;
  EXPECT_TRUE(guard->db().Get({}, "absent", &value).IsNotFound());
  EXPECT_EQ(closing.wait_for(std::chrono::milliseconds(50)),
            std::future_status::timeout);
  guard.reset();
  closing.get();
}

TEST_F(Databases, EachSnapshotIsReleasedOnceEvenIfCloseComesFirst) {
  const auto held_by_rocksdb = [this] {
    uint64_t count = 0;
    database_->db().GetIntProperty("rocksdb.num-snapshots", &count);
    return count;
  };
  const auto churn = [this] {
    std::vector<RocksSnapshot> held(5);
    for (size_t i = 0; i < 2000; ++i)
      held[i * 7 % 5] = Must(database_->TakeSnapshot());
    return held;
  };
  auto other = Start(churn);
  const auto ours = churn();
  auto theirs = other.get();
  EXPECT_EQ(held_by_rocksdb(), 10U);
  theirs.clear();
  EXPECT_EQ(held_by_rocksdb(), 5U);
  // These and the table outlive Close, and the database opens again meanwhile.
  const StoredTablePtr table = NewTable();
  Reopen();
  EXPECT_ERROR(table->family->database().TakeSnapshot(), kFailedPrecondition,
               "closed");
}

TEST_F(Databases, WritesStopForTheFirstCauseUntilReopening) {
  database_->StopWrites(absl::UnavailableError("first"));
  database_->StopWrites(absl::UnavailableError("second"));
  rocksdb::WriteBatch batch;
  EXPECT_ERROR(database_->Write(batch, false), kFailedPrecondition, "first");
  EXPECT_ERROR(database_->Sync(), kFailedPrecondition, "first");
  EXPECT_ERROR(database_->NewFamily(), kFailedPrecondition, "first");
  Reopen(Mode::kRead);
  EXPECT_ERROR(database_->Write(batch, false), kFailedPrecondition, "reading");
  Reopen();
  EXPECT_OK(database_->Write(batch, false));
}

TEST_F(Databases, SyncsOnlyIfSomethingIsUnsynced) {
  rocksdb::WriteBatch batch;
  ASSERT_TRUE(batch.Put("key", "value").ok());
  ASSERT_OK(database_->Write(batch, /*sync=*/false));
  EXPECT_EQ(database_->syncs(), 0U);
  ASSERT_OK(database_->Sync());
  ASSERT_OK(database_->Sync());
  EXPECT_EQ(database_->syncs(), 1U);
}

TEST_F(Databases, AFamilyGoesOnceNeitherTheCatalogNorAReaderHasIt) {
  StoredTablePtr named = NewTable("named");
  StoredTablePtr unused = NewTable("unused");
  const StoredTablePtr orphan = NewTable("orphan");
  const std::array generations = {named->family->generation(),
                                  unused->family->generation(),
                                  orphan->family->generation()};
  ASSERT_OK(Catalog(database_, 1).Change({named}, {}));
  named.reset();
  unused.reset();
  ASSERT_OK(database_->DropUnused());
  const auto survivors = [&] {
    Reopen(Mode::kRead);
    std::string list;
    for (const uint64_t generation : generations)
      list += database_->ClaimFamily(generation) ? 'y' : 'n';
    return list;
  };
  EXPECT_EQ(survivors(), "yny");

  Reopen();
  std::vector<StoredTablePtr> tables;
  ASSERT_OK(Catalog::Read(database_, tables));
  ASSERT_OK(database_->DropOrphans());
  EXPECT_EQ(survivors(), "ynn");
}

using Catalogs = StorageTest;

TEST_F(Catalogs, GiveTheirTablesInNameOrder) {
  const StoredTablePtr dropped = NewTable("dropped");
  Catalog catalog(database_, 42);
  ASSERT_OK(catalog.Change({NewTable("b", {{"key", "value"}}), dropped}, {}));
  ASSERT_OK(catalog.Change({NewTable("a")}, {dropped}));
  Reopen();
  std::vector<StoredTablePtr> tables;
  const Catalog read = Must(Catalog::Read(database_, tables));
  EXPECT_EQ(read.store_id(), 42U);
  EXPECT_EQ(read.version(), 2U);
  ASSERT_EQ(tables.size(), 2U);
  EXPECT_EQ(tables[0]->options.shared_name, "a");
  EXPECT_EQ(tables[1]->initial.rows, 1);
  EXPECT_NE(tables[1]->family, nullptr);
}

TEST_F(Catalogs, AMissingRowIsDamageAndNotADrop) {
  std::vector<StoredTablePtr> tables;
  EXPECT_ERROR(Catalog::Read(database_, tables), kDataLoss, "is missing");
  const StoredTablePtr table = NewTable();
  ASSERT_OK(Catalog(database_, 1).Change({table}, {}));
  ASSERT_TRUE(database_->db()
                  .Delete({}, NumberedKey("t", table->family->generation()))
                  .ok());
  EXPECT_ERROR(Catalog::Read(database_, tables), kDataLoss, "lost a change");
}

}  // namespace
}  // namespace stowtable::test
