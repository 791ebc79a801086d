// Store::Update and Commit::Update, and rows that expire with another table's.

#include <thread>

#include "api/fixture.h"

namespace stowtable {
namespace {

int64_t Read(Transaction& table, int64_t key) {
  Ints value(1);
  EXPECT_OK(table.Find(Ints{key}, Ints{0}, value));
  return value[0];
}

using Transactions = TinyStoreTest;
STOWTABLE_WITH_AND_WITHOUT_BUDGET(Transactions);

TEST_P(Transactions, MoveBetweenTablesInAnyOrderAndLoseNothing) {
  const IntTable a = OpenInts("a");
  const IntTable b = OpenInts("b");
  const auto move = [this](const AnyTable& from, const AnyTable& to,
                           int64_t amount) {
    for (int64_t i = 0; i < 100; ++i) {
      EXPECT_OK(store_.Update({from, to}, [&](std::span<Transaction> both) {
        const Ints key = {i % 2};
        EXPECT_OK(both[0].Insert(key, Ints{Read(both[0], key[0]) - amount}));
        return both[1].Insert(key, Ints{Read(both[1], key[0]) + amount});
      }));
    }
  };
  std::thread other(move, a, b, 3);
  move(b, a, 1);
  other.join();
  ReopenTiny();
  EXPECT_TRUE(Holds(OpenInts("a"), {{0, -100}, {1, -100}}));
  EXPECT_TRUE(Holds(OpenInts("b"), {{0, 100}, {1, 100}}));
}

TEST_P(Transactions, AnErrorTakesTheWholeCommitWithIt) {
  const IntTable a = OpenInts("a");
  const IntTable b = OpenInts("b");
  absl::Status verdict = absl::AbortedError("no");
  Commit commit;
  commit.Insert(a, Ints{1}, Ints{5})
      .Update({b, a, b},
              [&](std::span<Transaction> tables) {
                EXPECT_OK(tables[0].Insert(Ints{2}, Ints{Read(tables[1], 1)}));
                EXPECT_EQ(Read(tables[2], 2), 5);
                return verdict;
              })
      .Accumulate(b, Ints{2}, Ints{1});
  EXPECT_ERROR(store_.Apply(commit), kAborted, "no");
  EXPECT_TRUE(Holds(a, {}));
  EXPECT_TRUE(Holds(b, {}));
  verdict = absl::OkStatus();
  ASSERT_OK(store_.Apply(commit));
  EXPECT_TRUE(Holds(a, {{1, 5}}));
  EXPECT_TRUE(Holds(b, {{2, 6}}));
}

TEST_P(Transactions, RefuseWhatTheyCannotCommit) {
  const IntTable table = OpenInts();
  const auto nothing = [](std::span<Transaction>) { return absl::OkStatus(); };
  EXPECT_OK(store_.Update({}, nothing));
  EXPECT_ERROR(store_.Update({table}, {}), kInvalidArgument, "a function");
  EXPECT_ERROR(Must(Store::Open(dir_ / "other")).Update({table}, nothing),
               kInvalidArgument, "another store");
  EXPECT_ERROR(store_.Update({table}, [&](auto) { return table.Insert(1, 2); }),
               kFailedPrecondition, "Transaction");
  ASSERT_OK(store_.DropTable({"", "t"}));
  EXPECT_ERROR(store_.Update({table}, nothing), kNotFound, "dropped");
}

TEST_P(Transactions, RowsExpireWithThoseOfTheTableThatTheirsNames) {
  const TableOptions with{.attributes = {{kExpiresWithAttribute, "owner"}}};
  TableOptions expiring = with;
  expiring.time_to_live = absl::Seconds(10);
  const IntTable owner = OpenInts("owner", expiring);
  const IntTable dependent = OpenInts("dependent", with);
  TableOptions elsewhere = with;
  elsewhere.container = "elsewhere";
  const IntTable stranger = OpenInts("dependent", elsewhere);
  // Its key has the bytes of the owner's.
  TableOptions named = with;
  named.shared_name = "words";
  const auto words = Must(store_.OpenTable<std::string, int64_t>(named));
  ASSERT_OK(words.Insert(std::string("\x80\0\0\0\0\0\0\1", 8), 1));
  ASSERT_OK(owner.Insert({1, 2}, {0, 0}));
  ASSERT_OK(dependent.Insert({1, 3}, {7, 8}));
  ASSERT_OK(stranger.Insert(1, 9));
  seconds_ = 11;
  ASSERT_OK(store_.Compact());
  EXPECT_TRUE(Holds(owner, {}));
  EXPECT_TRUE(Holds(dependent, {{3, 8}}));
  EXPECT_TRUE(Holds(stranger, {{1, 9}}));
  EXPECT_EQ(Must(words.Size()), 1);
}

TEST_P(Transactions, ASweepThatWaitsForOneTableLeavesTheOtherFree) {
  const IntTable owner = OpenInts("owner", {.time_to_live = absl::Seconds(10)});
  const IntTable dependent =
      OpenInts("dependent", {.attributes = {{kExpiresWithAttribute, "owner"}}});
  // Either may be the first that a sweep locks.
  for (const auto& [held, other] :
       {std::pair(owner, dependent), std::pair(dependent, owner)}) {
    ASSERT_OK(owner.Insert(1, 1));
    ASSERT_OK(dependent.Insert(1, 1));
    ASSERT_OK(store_.Update({held}, [&, &other = other](auto) {
      seconds_ += 11;
      std::thread([&other] {
        for (int i = 0; i < 100; ++i) {
          EXPECT_OK(other.Insert(2, i));
          absl::SleepFor(absl::Milliseconds(3));
        }
      }).join();
      EXPECT_EQ(Lookup(owner, {1}), Lookup(dependent, {1}));
      return absl::OkStatus();
    }));
    ASSERT_OK(store_.Compact());
    EXPECT_EQ(Lookup(dependent, {1}), Ints{-1});
  }
}

}  // namespace
}  // namespace stowtable
