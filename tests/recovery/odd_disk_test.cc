// File systems that lack hard links or cannot rename a folder, and how much I/O
// some calls ask of any.

#include <cerrno>
#include <filesystem>

#include "base/status.h"
#include "recovery/io_watch.h"
#include "recovery/specimen.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

TEST(OddDisk, WithoutHardLinksFilesAreCopiedDurably) {
  const TempDir root;
  WriteImage(TheSpecimen().closed, root.path());
  Workload workload = TheSpecimen().workload;
  DiskModel disk(TheSpecimen().closed);
  int refused = 0;
  {
    IoWatch watch(root.path());
    watch.SetGate([&refused](const IoCall& call) {
      if (call.kind != IoCall::Kind::kLink) return 0;
      ++refused;
      return EPERM;
    });
    Service service(root.path(), kPlain, 1);
    ASSERT_OK(service.Open());
    for (const Action action :
         {Action::kCommit, Action::kFold, Action::kReplace, Action::kCommit}) {
      ASSERT_OK(workload.Make(action, "weights").run(service));
    }
    for (const IoCall& call : watch.trace()) disk.Apply(call);
  }
  EXPECT_GT(refused, 0);
  const TempDir after_cut;
  Random unused;
  WriteImage(disk.After(Crash::kDrop, unused), after_cut.path());
  EXPECT_OK(
      CheckAmong(Must(Inspect(after_cut.path())), {&workload.model(), 1}));
}

// A quota does not show in the free space, so the fold learns of it by failing.
TEST(OddDisk, AFoldPastAQuotaIsTriedAgainAndWritersAreToldMeanwhile) {
  const TempDir root;
  IoWatch watch(root.path());
  const Store store =
      Must(Store::Open(StoreIn(root.path()), {.max_journal_bytes = 4096}));
  const auto table =
      Must(store.OpenTable<int64_t, int64_t>({.shared_name = "t"}));
  watch.SetGate([](const IoCall& call) {
    const bool is_scratch = call.path.find("scratch/") != std::string::npos;
    return is_scratch && call.kind == IoCall::Kind::kWrite ? EDQUOT : 0;
  });
  int64_t rows = 0;
  absl::Status status;
  while ((status = table.Put(rows, rows)).ok()) ++rows;
  EXPECT_ERROR(status, kResourceExhausted, "cannot be folded");
  EXPECT_ERROR(Must(store.Stats()).background_error, kResourceExhausted,
               "quota");

  watch.SetGate(nullptr);
  EXPECT_OK(table.Put(rows, rows));
  EXPECT_EQ(Must(table.Size()), rows + 1);
}

size_t CountCalls(const Trace& trace, IoCall::Kind kind,
                  std::string_view part) {
  return std::ranges::count_if(trace, [&](const IoCall& call) {
    return call.kind == kind &&
           (part.empty() ? call.path.empty()
                         : call.path.find(part) != std::string::npos);
  });
}

TEST(OddDisk, OnlyMakingAStoreSyncsItsParent) {
  const TempDir root;
  for (const size_t syncs : {1, 0}) {
    const IoWatch watch(root.path());
    ASSERT_OK(Store::Open(StoreIn(root.path())));
    EXPECT_EQ(CountCalls(watch.trace(), IoCall::Kind::kSync, ""), syncs);
  }
}

// Each rewriting of RocksDB's options takes time in proportion to the tables.
TEST(OddDisk, DroppingManyTablesRewritesTheOptionsOnce) {
  const TempDir root;
  const Store store = Must(Store::Open(StoreIn(root.path())));
  for (int i = 0; i < 20; ++i) {
    const TableOptions table{.container = "c",
                             .shared_name = std::to_string(i)};
    ASSERT_OK(Must(store.OpenTable<int64_t, float>(table)).Replace(1, 1.0F));
  }
  const IoWatch watch(root.path());
  ASSERT_OK(store.ResetContainer("c"));
  // The background may get to the first few before the rest are let go.
  EXPECT_LE(CountCalls(watch.trace(), IoCall::Kind::kRename, "OPTIONS"), 3);
  EXPECT_TRUE(Eventually([&] {
    return CountCalls(watch.trace(), IoCall::Kind::kRemove, "db/0") >= 40;
  }));
}

}  // namespace
}  // namespace stowtable::test
