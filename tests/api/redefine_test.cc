// RenameTable, CopyTable and AlterTable. tests/recovery crashes them.

#include <random>

#include "support/pause.h"
#include "view/ledger.h"

namespace stowtable {
namespace {

TableName Named(const std::string& name) { return {"", name}; }

class Redefining : public TinyStoreTest {
 protected:
  IntTable Get(const std::string& name) const {
    return Must(store_.GetTable<int64_t, int64_t>(Named(name)));
  }
  // Lets time pass, and has the expired rows removed.
  void Pass(int64_t seconds) {
    seconds_ += seconds;
    ASSERT_OK(store_.Compact());
  }
};
STOWTABLE_WITH_AND_WITHOUT_BUDGET(Redefining);

TEST_P(Redefining, ARenameKeepsTheRowsAndTheCacheAndEndsTheOldHandles) {
  const IntTable old = OpenInts("old", {.attributes = {{"a", "b"}}});
  ASSERT_OK(old.Replace({1, 2}, {1, 2}));
  ASSERT_OK(old.Erase(1));
  ASSERT_OK(old.Put(3, 3));
  ASSERT_OK(old.WaitUntilWarm());
  const int64_t cached = Must(old.Stats()).resident_rows;
  Cursor cursor = Must(old.Export());

  ASSERT_OK(store_.RenameTable(Named("old"), {"there", "new"}));
  EXPECT_GE(Must(store_.Stats()).tables.at(0).resident_rows, cached);
  EXPECT_ERROR(old.Size(), kNotFound, "was renamed to table \"new\"");
  EXPECT_ERROR(old.Put(4, 4), kNotFound, "renamed");
  Array keys;
  Array values;
  EXPECT_EQ(Must(cursor.Next(keys, values)), 2);
  for (int opening = 0; opening < 2; ++opening) {
    const auto table =
        Must(store_.GetTable<int64_t, int64_t>({"there", "new"}));
    EXPECT_TRUE(Holds(table, {{2, 2}, {3, 3}}));
    EXPECT_EQ(table.options().attributes.at("a"), "b");
    EXPECT_EQ(Names(), std::vector<std::string>{"new"});
    ReopenTiny();
  }
}

TEST_P(Redefining, AReplacedTablesHandlesFollowAndItsIdsStayUsed) {
  for (const bool copies : {false, true}) {
    ASSERT_OK(store_.ResetContainer(""));
    const IntTable live = OpenInts("live");
    ASSERT_OK(live.Put(1, 99));
    ASSERT_OK(OpenInts("next").Put(2, 5));
    const auto move = copies ? &Store::CopyTable : &Store::RenameTable;
    EXPECT_ERROR((store_.*move)(Named("next"), Named("live"), {}),
                 kAlreadyExists, "live");
    ASSERT_OK((store_.*move)(Named("next"), Named("live"), {.replace = true}));
    EXPECT_TRUE(Holds(live, {{2, 5}}));
    Ints id(1);
    ASSERT_OK(live.AssignIds({7}, id));
    EXPECT_EQ(id[0], 100);

    const auto words =
        Must(store_.OpenTable<std::string, float>({.shared_name = "words"}));
    ASSERT_OK((store_.*move)(Named("live"), Named("words"), {.replace = true}));
    EXPECT_ERROR(words.Size(), kNotFound, "another type");
    ReopenTiny();
    EXPECT_TRUE(Holds(Get("words"), {{2, 5}, {7, 100}}));
  }
}

TEST_P(Redefining, BadNamesAndSettingsAreRefused) {
  ASSERT_OK(OpenInts().Put(1, 1));
  for (const auto move : {&Store::CopyTable, &Store::RenameTable}) {
    EXPECT_ERROR((store_.*move)(Named("no"), Named("u"), {}), kNotFound, "no");
    EXPECT_ERROR((store_.*move)(Named("t"), Named(""), {}), kInvalidArgument,
                 "shared_name");
    EXPECT_ERROR(
        (store_.*move)(Named("t"), {"localhost", "t"}, {.replace = true}),
        kInvalidArgument, "already");
    EXPECT_ERROR(
        (store_.*move)(Named("t"), {"", "u", Namespace::kSparseMaps}, {}),
        kInvalidArgument, "sparse map");
  }
  EXPECT_ERROR(store_.AlterTable(Named("no"), {}), kNotFound, "no");
  EXPECT_ERROR(
      store_.AlterTable(Named("t"), {.time_to_live = absl::ZeroDuration(),
                                     .attributes = {{"a", "b"}}}),
      kInvalidArgument, "time_to_live");
  const Progress stop = [](int64_t, int64_t) { return false; };
  EXPECT_ERROR(store_.CopyTable(Named("t"), Named("u"), {.progress = stop}),
               kCancelled, "");
  EXPECT_ERROR(
      store_.AlterTable(Named("t"), {.time_to_live = absl::Hours(1)}, stop),
      kCancelled, "");
  EXPECT_ERROR((store_.GetTable<int64_t, float>(Named("t"))), kInvalidArgument,
               "float32");
  EXPECT_EQ(Names(), std::vector<std::string>{"t"});
  EXPECT_TRUE(Get("t").options().attributes.empty());
  EXPECT_TRUE(Holds(Get("t"), {{1, 1}}));
}

TEST_P(Redefining, RowsKeepTheirAgesThroughAllThree) {
  const IntTable table = OpenInts("t", {.time_to_live = absl::Seconds(100)});
  ASSERT_OK(table.Put(1, 1));
  Pass(40);
  ASSERT_OK(table.Put(2, 2));
  ASSERT_OK(store_.CopyTable(Named("t"), Named("copy")));
  ASSERT_OK(store_.RenameTable(Named("copy"), Named("u")));
  ASSERT_OK(
      store_.AlterTable(Named("t"), {.time_to_live = absl::Seconds(200)}));
  Pass(70);
  EXPECT_TRUE(Holds(Get("u"), {{2, 2}}));
  EXPECT_TRUE(Holds(table, {{1, 1}, {2, 2}}));

  // A shorter time applies at once, with no call of Compact.
  ASSERT_OK(store_.AlterTable(Named("t"), {.time_to_live = absl::Seconds(90)}));
  EXPECT_TRUE(Eventually([&] { return Must(table.Size()) == 1; }));
  ReopenTiny();
  EXPECT_EQ(Get("t").options().time_to_live, absl::Seconds(90));
}

TEST_P(Redefining, ExpiryIsTurnedOnFromNowAndOffForGood) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Put(1, 1));
  Pass(1000);
  ASSERT_OK(
      store_.AlterTable(Named("t"), {.time_to_live = absl::Seconds(100)}));
  Pass(60);
  ASSERT_OK(table.Put(2, 2));
  EXPECT_TRUE(Holds(table, {{1, 1}, {2, 2}}));
  Pass(60);
  EXPECT_TRUE(Holds(table, {{2, 2}}));
  ASSERT_OK(store_.AlterTable(Named("t"),
                              {.time_to_live = absl::InfiniteDuration()}));
  Pass(1000);
  EXPECT_TRUE(Holds(table, {{2, 2}}));
}

TEST_P(Redefining, AttributesChangeOneByOneAndReachTheNextDelta) {
  const IntTable table =
      OpenInts("t", {.attributes = {{"a", "1"}, {"b", "2"}, {"c", "3"}}});
  ASSERT_OK(table.Insert(Range(0, 1000), Range(0, 1000)));
  const SnapshotInfo full = Must(store_.WriteSnapshot(dir_ / "full.stow"));
  ASSERT_OK(store_.AlterTable(
      Named("t"),
      {.attributes = {{"a", "9"}, {"b", std::nullopt}, {"d", ""}}}));
  const std::map<std::string, std::string> wanted = {
      {"a", "9"}, {"c", "3"}, {"d", ""}};
  EXPECT_EQ(Must(table.Info()).options.attributes, wanted);
  const SnapshotInfo delta =
      Must(store_.WriteSnapshot(dir_ / "delta.stow", {.base = full.path}));
  EXPECT_LT(delta.bytes, full.bytes / 10);
  EXPECT_EQ(Must(View::Open(delta.path)).ListTables()[0].options.attributes,
            wanted);
}

TEST_P(Redefining, AttributesThatKeepChangingDoNotHoldUpExpiry) {
  const IntTable table = OpenInts("t", {.time_to_live = absl::Seconds(100)});
  const Ints keys = Range(0, test::Steps(200'000));
  ASSERT_OK(table.Replace(keys, keys));
  seconds_ += 60;
  ASSERT_OK(table.Put(-1, 1));
  const Repeating alter([&, n = 0]() mutable {
    EXPECT_OK(store_.AlterTable(Named("t"),
                                {.attributes = {{"n", std::to_string(++n)}}}));
    std::this_thread::yield();
  });
  seconds_ += 60;
  EXPECT_TRUE(Eventually([&] { return Must(table.Size()) == 1; }));
}

TEST_P(Redefining, AListingHasARenamedTableUnderOneNameOrTheOther) {
  OpenInts("0");
  const Repeating list([&] { EXPECT_EQ(Names().size(), 1); });
  for (int i = 0; i < test::Steps(600); ++i)
    ASSERT_OK(store_.RenameTable(Named(std::to_string(i)),
                                 Named(std::to_string(i + 1))));
}

TEST_P(Redefining, AFoldThatIsUnderWayEndsUnderTheNewName) {
  Reopen({.durability = Durability::kProcessCrash,
          .memory_budget = GetParam() * 1000});
  ASSERT_OK(OpenInts().Insert({1, 2}, {1, 2}));
  test::Pause fold(Spot::kFoldWillIngest);
  auto compact = test::Start([&] { return store_.Compact(); });
  ASSERT_TRUE(fold.WaitFor());
  ASSERT_OK(store_.RenameTable(Named("t"), Named("u")));
  ASSERT_OK(Get("u").Insert({2, 3}, {-2, -3}));
  fold.Resume();
  ASSERT_OK(compact.get());
  ASSERT_OK(store_.Compact());
  EXPECT_EQ(Must(store_.Stats()).journal_bytes, 0);
  EXPECT_TRUE(Holds(Get("u"), {{1, 1}, {2, -2}, {3, -3}}));
}

TEST_P(Redefining, AReplaceThatWasUnderWayDoesNotUndoAnAlteration) {
  const IntTable table = OpenInts();
  std::future<absl::Status> replace;
  test::SpotWatch waiting(Spot::kWaitsForLock);
  // The alteration holds the table's writers while it asks this.
  const auto start_replace = [&](int64_t, int64_t) {
    if (!replace.valid())
      replace = test::Start([&] { return table.Replace({1}, {1}); });
    return waiting.WaitFor();
  };
  ASSERT_OK(store_.AlterTable(Named("t"), {.time_to_live = absl::Seconds(10)},
                              start_replace));
  ASSERT_OK(replace.get());
  Pass(5);
  EXPECT_TRUE(Holds(table, {{1, 1}}));
  Pass(10);
  EXPECT_TRUE(Holds(table, {}));
}

TEST_P(Redefining, NoWriteIsLostAndNoReaderMisledWhileTablesChange) {
  OpenInts("a", {.time_to_live = absl::Hours(1)});
  Ledger ledger(store_);
  const IntTable a = Get("a");
  const IntTable served = OpenInts("served");
  std::mt19937_64 random(test::Seed());
  {
    const Repeating writer([&] { EXPECT_OK(ledger.Write()); });
    const Repeating reader([&, seen = int64_t{0}]() mutable {
      const int64_t acknowledged = ledger.step();
      EXPECT_GE(Ledger::StepOf(a), acknowledged);
      const int64_t before = std::exchange(seen, Ledger::StepOf(served));
      EXPECT_GE(seen, before);
    });
    for (int round = 0; round < test::Steps(60); ++round) {
      ASSERT_OK(store_.AlterTable(
          Named("a"),
          {.time_to_live = random() % 4 == 0 ? absl::InfiniteDuration()
                                             : absl::Hours(1 + round)}));
      ASSERT_OK(store_.CopyTable(Named("a"), Named("staged")));
      ASSERT_OK(Get("staged").Put(Ledger::kKeys, round));
      ASSERT_OK(store_.RenameTable(Named("staged"), Named("served"),
                                   {.replace = true}));
      ASSERT_EQ(Must(served.Get(Ledger::kKeys)), round);
    }
  }
  ASSERT_OK(store_.Compact());
  EXPECT_EQ(Must(store_.Stats()).journal_bytes, 0);
  const int64_t last = ledger.step();
  ReopenTiny();
  EXPECT_TRUE(Holds(Get("a"), Ledger::After(last)));
}

}  // namespace
}  // namespace stowtable
