// Power cuts, simulated: a workload's I/O is recorded, and stores are opened
// from what the disk might hold had it stopped part of the way through.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <thread>

#include "recovery/format1.h"
#include "recovery/history.h"
#include "recovery/io_watch.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

// One start of a service and what followed. `disk` and `history` may carry
// unsynced work over from a process that was killed.
struct Life {
  DiskModel disk = DiskModel();
  History history = {{.step = {.synced = true}}};
  Trace trace = {};
};

using Plan = std::function<std::vector<Step>(Workload&)>;

void Record(Life& life, unsigned variant, int number, const Plan& plan,
            Random& random) {
  const TempDir root;
  WriteImage(life.disk.After(Crash::kKill, random), root.path());
  const Model start = Service::AfterStart(life.history.back().step.after);
  Workload workload(random(), start);
  std::vector<Step> steps = plan(workload);
  steps.insert(steps.begin(), {.run = &Service::Start, .after = start});

  IoWatch watch(root.path());
  Service service(root.path(), variant, number);
  for (Step& step : steps) {
    const size_t began = watch.position();
    ASSERT_OK(step.run(service)) << Describe(step.action);
    step.synced = step.synced || (variant & kUnsynced) == 0;
    life.history.push_back({std::move(step), began, watch.position()});
  }
  ASSERT_OK(CheckSame(ReadTables(service.store()), workload.model().tables));
  ASSERT_OK(service.Close());
  life.trace = watch.trace();

  // If the two differ, some way of changing files has escaped the watch.
  DiskModel disk = life.disk;
  for (const IoCall& call : life.trace) disk.Apply(call);
  ASSERT_EQ(Changes(disk.After(Crash::kKill, random), ReadImage(root.path())),
            "");
}

std::string Where(const Life& life, size_t position, Crash crash) {
  const auto call = std::find_if(
      life.history.rbegin(), life.history.rend(),
      [&](const Call& candidate) { return candidate.began <= position; });
  std::string text = fmt::format("{} at {}, in {}, after:", Describe(crash),
                                 position, Describe(call->step.action));
  for (size_t i = position - std::min<size_t>(position, 12); i < position;
       ++i) {
    text += "\n  " + Describe(life.trace[i]);
  }
  return text;
}

// Every action, each on top of writes that are still in the journal.
std::vector<Step> Tour(Workload& workload) {
  std::vector<Step> steps;
  while (!workload.model().tables.contains("ids")) {
    steps.push_back(workload.Next());
  }
  const std::vector<std::pair<Action, std::string>> stops = {
      {Action::kInsert, "recent"},
      {Action::kFold, ""},
      {Action::kSnapshot, ""},
      {Action::kAssignIds, ""},
      {Action::kCreate, "extra"},
      {Action::kReplace, "words"},
      {Action::kDelta, ""},
      {Action::kMerge, "weights"},
      {Action::kDrop, "extra"},
      {Action::kRestore, ""},
      {Action::kExpire, ""},
      {Action::kSync, ""},
      {Action::kReopen, ""},
      {Action::kRemove, "words"},
      {Action::kCopy, ""},
      {Action::kRename, ""},
      {Action::kAlter, ""},
      {Action::kAlter, ""},
      {Action::kSyncedInsert, "counts"}};
  for (const auto& [action, table] : stops) {
    steps.push_back(workload.Make(Action::kCommit, ""));
    steps.push_back(workload.Make(action, table));
  }
  return steps;
}

// The store looks for a due snapshot ten times a second, and the whole tour may
// take less than that. So this one waits for a snapshot before it reopens.
std::vector<Step> TourWithASnapshot(Workload& workload) {
  std::vector<Step> steps = Tour(workload);
  Step& reopen = *std::find_if(
      steps.rbegin(), steps.rend(),
      [](const Step& step) { return step.action == Action::kReopen; });
  reopen.run = [run = reopen.run](Service& service) {
    const std::string folder = StoreIn(service.root()) + "/snapshots";
    EXPECT_TRUE(Eventually([&] { return View::Open(folder).ok(); }));
    return run(service);
  };
  return steps;
}

class EverySync : public testing::TestWithParam<unsigned> {};

// What is durable changes only at a sync, and the most is owed just before the
// next, so these cuts stand for all that drop whatever is unsynced.
TEST_P(EverySync, KeepsWhatWasPromised) {
  Random random(Seed());
  Life life;
  const bool snapshots = (GetParam() & kAutoSnapshots) != 0;
  ASSERT_NO_FATAL_FAILURE(Record(life, GetParam(), 0,
                                 snapshots ? TourWithASnapshot : Tour, random));
  int cuts = 0;
  bool had_snapshot = false;
  Image durable;
  for (size_t position = 0; position <= life.trace.size(); ++position) {
    Image next;
    if (position < life.trace.size()) {
      life.disk.Apply(life.trace[position]);
      if (life.trace[position].kind != IoCall::Kind::kSync) continue;
      next = life.disk.After(Crash::kDrop, random);
      if (next == durable) continue;
    }
    SCOPED_TRACE(Where(life, position, Crash::kDrop));
    const auto aftermath = CheckAftermath(std::exchange(durable, next),
                                          life.history, position, Crash::kDrop);
    ASSERT_OK(aftermath);
    ASSERT_GE(aftermath->has_automatic_snapshot, had_snapshot)
        << "retention deleted a chain before its successor was durable";
    had_snapshot = aftermath->has_automatic_snapshot;
    ++cuts;
  }
  EXPECT_EQ(had_snapshot, snapshots);
  fmt::print("count: {} power cuts\n", cuts);
}

INSTANTIATE_TEST_SUITE_P(PowerCut, EverySync,
                         testing::Values(kPlain, kUnsynced | kAutoSnapshots),
                         VariantName);

// The life that starts from a crash at `position`, which left `found`.
Life NextLife(const Life& life, size_t position, Crash crash,
              const Image& image, const Model& found) {
  Life next{.disk = crash == Crash::kKill ? life.disk : DiskModel(image),
            .history = {}};
  for (const Call& call : life.history) {
    if (call.began > position) break;
    const bool synced = call.step.synced && call.returned <= position;
    next.history.push_back({{.after = call.step.after, .synced = synced}});
  }
  while (next.history.back().step.after != found) next.history.pop_back();
  if (crash != Crash::kKill) next.history.back().step.synced = true;
  return next;
}

class AtRandom : public testing::TestWithParam<unsigned> {};

// Each life starts from a crash of the one before, so cuts also fall while a
// crashed store opens, and on what a killed process never synced.
TEST_P(AtRandom, KeepsWhatWasPromised) {
  Random random(Seed() * kVariants + GetParam());
  const Plan plan = [](Workload& workload) {
    std::vector<Step> steps(30);
    for (Step& step : steps) step = workload.Next();
    return steps;
  };
  Life life;
  int cuts = 0;
  int recoveries = 0;
  for (int number = 0; number < Scale(4, 40); ++number) {
    ASSERT_NO_FATAL_FAILURE(Record(life, GetParam(), number, plan, random));
    // Most I/O belongs to a few heavy calls, so aim at a call first.
    std::vector<size_t> positions(12);
    for (size_t& position : positions) {
      const Call& call = life.history[life.history.size() - 1 - random() % 31];
      position = random() % 3 == 0
                     ? random() % life.trace.size()
                     : call.began + random() % (call.returned - call.began + 1);
    }
    std::sort(positions.begin(), positions.end());
    const size_t heir = random() % positions.size();
    Life next;
    for (size_t i = 0, applied = 0; i < positions.size(); ++i) {
      while (applied < positions[i]) life.disk.Apply(life.trace[applied++]);
      const auto crash =
          static_cast<Crash>(i == heir ? random() % 3 : 1 + random() % 5);
      SCOPED_TRACE(
          fmt::format("life {}: {}", number, Where(life, applied, crash)));
      const Image image = life.disk.After(crash, random);
      const auto aftermath =
          CheckAftermath(image, life.history, applied, crash);
      ASSERT_OK(aftermath);
      if (i == heir) {
        next = NextLife(life, applied, crash, image, aftermath->model);
      }
      cuts += crash == Crash::kKill ? 0 : 1;
      recoveries += aftermath->needed_recovery ? 1 : 0;
    }
    life = std::move(next);
  }
  fmt::print("count: {} power cuts, {} needing Recover\n", cuts, recoveries);
}

INSTANTIATE_TEST_SUITE_P(
    PowerCut, AtRandom,
    testing::Values(kPlain, kUnsynced, kTinyJournal | kAutoSnapshots,
                    kUnsynced | kTinyJournal, kTinyBudget,
                    kUnsynced | kTinyBudget | kAutoSnapshots,
                    kUnsynced | kAutoSnapshots, kVariants - 1),
    VariantName);

TEST(PowerCut, MigratingFromFormat1LosesNothing) {
  Random random(Seed());
  const TempDir root;
  WriteImage(Format1Image(), root.path());
  const Trace trace = [&root] {
    const IoWatch watch(root.path());
    EXPECT_OK(Migrate(root.path()));
    return watch.trace();
  }();
  DiskModel disk(Format1Image());
  int cuts = 0;
  for (const IoCall& call : trace) {
    disk.Apply(call);
    const bool changes_names = call.kind == IoCall::Kind::kRemove ||
                               call.kind == IoCall::Kind::kRename;
    if (call.kind != IoCall::Kind::kSync && !changes_names) continue;
    for (const Crash crash : {Crash::kKill, Crash::kDrop, Crash::kTear}) {
      if (random() % Scale(8, 1) != 0) continue;
      const TempDir copy;
      WriteImage(disk.After(crash, random), copy.path());
      ASSERT_OK(CheckMigrating(copy.path()))
          << Describe(crash) << " after " << Describe(call);
      ++cuts;
    }
  }
  EXPECT_GT(cuts, 20);
  fmt::print("count: {} power cuts\n", cuts);
}

// Writers that share a sync must each wait for it.
TEST(PowerCut, ConcurrentWritersKeepEveryAcknowledgedWrite) {
  constexpr int kWriters = 4;
  constexpr int kWrites = 60;
  Random random(Seed());
  const TempDir root;
  IoWatch watch(root.path());
  Service service(root.path(), kTinyJournal);
  ASSERT_OK(service.Start());
  const std::array<std::string, 2> names = {"weights", "counts"};
  const std::array tables = {
      Must(service.store().OpenTable(OptionsOf(names[0]))),
      Must(service.store().OpenTable(OptionsOf(names[1])))};
  const size_t first = watch.position();

  // Each writer counts up in a row of its own.
  std::array<std::vector<size_t>, kWriters> returned;
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int writer = 0; writer < kWriters; ++writer) {
    writers.emplace_back([&, writer] {
      const std::string& name = names[writer % 2];
      const Rows one = {{writer, 1}};
      for (int i = 0; i < kWrites; ++i) {
        EXPECT_OK(tables[writer % 2].Accumulate(KeysOf(name, one),
                                                ValuesOf(name, one)));
        returned[writer].push_back(watch.position());
      }
    });
  }
  writers.clear();

  const Trace trace = watch.trace();
  DiskModel disk;
  int cuts = 0;
  for (size_t position = 0; position < trace.size();
       disk.Apply(trace[position++])) {
    if (position < first || trace[position].kind != IoCall::Kind::kSync ||
        random() % Scale(8, 1) != 0) {
      continue;
    }
    const TempDir copy;
    WriteImage(disk.After(Crash::kDrop, random), copy.path());
    Model found = Must(Inspect(copy.path()));
    for (int writer = 0; writer < kWriters; ++writer) {
      const auto& ends = returned[writer];
      ASSERT_GE(
          found.tables[names[writer % 2]][writer],
          std::upper_bound(ends.begin(), ends.end(), position) - ends.begin())
          << "writer " << writer << " at " << position;
    }
    ++cuts;
  }
  fmt::print("count: {} power cuts\n", cuts);
}

}  // namespace
}  // namespace stowtable::test
