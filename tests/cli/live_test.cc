// The command beside a process that has the store open.

#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <numeric>
#include <thread>

#include "absl/time/clock.h"
#include "cli/shell.h"
#include "stowtable/store.h"
#include "support/surroundings.h"

namespace stowtable::test {
namespace {

class CliLive : public ShellTest {
 protected:
  void SetUp() override { MakeWords(); }

  // Opens "data", and adds the row pier [5, 6].
  Store Hold(const StoreOptions& options = {}) const {
    Store store = Must(Store::Open(folder_ / "data", options));
    EXPECT_OK(Must(store.GetTable<std::string, float>({.shared_name = "words"}))
                  .Insert("pier", {5.0F, 6.0F}));
    return store;
  }

  // Every command that only reads its source must see all three rows.
  void ExpectAllToRead() const {
    const std::pair<const char*, const char*> kCases[] = {
        {"get data words pier", "pier\t[5.0, 6.0]\n"},
        {"head data words --from p", "pier\t[5.0, 6.0]\n"},
        {"info data", "float32[2]  3 "},
        {"export data words - --format glove", "pier 5"},
        {"verify data", "1 table, 3 rows"},
        {"snapshot data now.stow", "1 table, 3 rows"},
        {"snapshot data backups/", "1 table, 3 rows"},
        {"diff data now.stow", "the same, 3 rows"},
        {"restore data copy", "1 table, 3 rows"},
        {"reshard data --shards 1 --into shards", "1 table, 3 rows"},
    };
    for (const auto& [arguments, text] : kCases) {
      EXPECT_TRUE(Has(Out(std::string("stowtable ") + arguments), text))
          << arguments;
    }
  }
};

TEST_F(CliLive, ReadersNeedOnlyReadPermissionBesideAWriter) {
  const Store store = Hold();
  Out("chmod -R a-w data");
  EXPECT_TRUE(PassesUnprivileged([this] {
    // Or root's programs would get their privileges back as they start.
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_TRUE(Fails("touch data/new", "data/new"));
    ExpectAllToRead();
  }));
  Out("chmod -R u+w data");
}

TEST_F(CliLive, ReadersLeaveEveryFileAsItWas) {
  ASSERT_OK(Hold().Close());
  const std::string list = "find data -printf '%p %s %T@\\n' | sort";
  const std::string before = Out(list);
  ExpectAllToRead();
  EXPECT_EQ(Out(list), before);
}

TEST_F(CliLive, AWriterStartsWhileAReaderIsUnderWay) {
  Out("seq 50000 | stowtable import data big - --format vocab");
  // The pipe fills, so the reader waits with its view open.
  Process reader(folder_.path(),
                 "stowtable head data big -n all | { read; echo begun; "
                 "until [ -e go ]; do sleep 0.01; done; wc -l; }");
  reader.AwaitOutput("begun");
  Out("stowtable drop data big; stowtable compact data; touch go");
  EXPECT_EQ(reader.Finish().out, "begun\n49999\n");
}

TEST_F(CliLive, EveryCommandThatWritesNamesTheHolder) {
  Out("stowtable snapshot data old.stow");
  const Store store = Hold();
  for (const char* arguments :
       {"put data words a 1 2", "remove data words pier", "drop data words",
        "import data t - --format vocab", "rename data words other",
        "copy data words other", "alter data words --set a=b", "compact data",
        "restore old.stow data", "recover data"}) {
    EXPECT_TRUE(
        Fails(std::string("stowtable ") + arguments, std::to_string(getpid())))
        << arguments;
  }
  ExpectAllToRead();
}

// Each commit gives every row of both tables the next number.
TEST_F(CliLive, ReadersSeeOneInstantOfABusyWriter) {
  const Store store = Hold({.max_journal_bytes = 256 << 10});
  const auto left =
      Must(store.OpenTable<int64_t, int64_t>({.shared_name = "l"}));
  const auto right =
      Must(store.OpenTable<int64_t, int64_t>({.shared_name = "r"}));
  std::vector<int64_t> keys(500);
  std::iota(keys.begin(), keys.end(), 0);
  std::atomic<int64_t> acknowledged = 0;
  const auto write = [&] {
    const std::vector<int64_t> values(keys.size(), acknowledged + 1);
    Commit commit;
    commit.Insert(left, keys, values);
    commit.Insert(right, keys, values);
    EXPECT_OK(store.Apply(commit));
    ++acknowledged;
  };
  write();
  const std::jthread writer([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); absl::SleepFor(absl::Milliseconds(1)))
      write();
  });
  for (int round = 0; round < 4; ++round) {
    const int64_t least = acknowledged;
    const std::string got =
        Out("stowtable get data l 0 250 499 | cut -f2 | uniq");
    EXPECT_GE(std::stoll(got), least);
    EXPECT_EQ(got, std::to_string(std::stoll(got)) + "\n");
    EXPECT_EQ(
        Out("stowtable verify data;"
            "stowtable snapshot data b --keep 1 --deltas-per-chain 1 "
            ">/dev/null;"
            "for t in l r; do stowtable head b $t -n all; done | cut -f2 |"
            "uniq -c | awk '{ print $1 }'"),
        "data is sound: 3 tables, 1003 rows\n1000\n");
  }
}

TEST_F(CliLive, InfoTellsTheAgeOfAFeed) {
  const absl::Time began = absl::Now();
  ASSERT_OK(Hold({.feed_interval = absl::Milliseconds(20)}).Close());
  absl::SleepFor(absl::Milliseconds(50));
  EXPECT_EQ(Out("stowtable get data/feed words pier"), "pier\t[5.0, 6.0]\n");
  const double age = JsonOut("stowtable info data/feed").at("age_seconds");
  EXPECT_GE(age, 0.05);
  EXPECT_LE(age, absl::ToDoubleSeconds(absl::Now() - began));
  EXPECT_EQ(JsonOut("stowtable info data").at("age_seconds"), nullptr);
}

}  // namespace
}  // namespace stowtable::test
