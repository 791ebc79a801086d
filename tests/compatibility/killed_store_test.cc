// A store whose writer was killed while it held everything that the format can,
// with a chain of its snapshots. README.md says how a sample is made to keep.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <numeric>

#include "stowtable/ops.h"
#include "stowtable/store.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

namespace fs = std::filesystem;
using Numbers = std::vector<int64_t>;

// The writer works in four stages, ten minutes apart, and takes a snapshot
// after each of the first three. That of the third is of "counts" alone.
enum Stage { kLoaded, kFolded, kFlushed, kLogged };
constexpr const char* kSnapshotAfter[] = {
    "chain/0-full.stow", "chain/1-delta.stow", "chain/2-partial.stow"};

absl::Time TimeOf(int stage) {
  return absl::FromUnixSeconds(1'700'000'000) + absl::Minutes(10 * stage);
}

const TableOptions kCounts = {.shared_name = "counts"};
const TableOptions kTexts = {.container = "corpus", .shared_name = "texts"};
const TableOptions kEdges = {.shared_name = "edges", .key_shape = {2}};
const TableOptions kPhrases = {.shared_name = "phrases", .key_shape = {2}};
const TableOptions kVisits = {.shared_name = "visits",
                              .time_to_live = absl::Hours(1)};
const ops::MapAttrs kParked = {.shared_name = "parked"};

// Long enough for a blob file.
std::string LongText(int stage) {
  return std::string(5000, static_cast<char>('a' + stage));
}

ops::SparseTensor Sparse(int64_t value) {
  return {{Array(Numbers{2}), {1, 1}},
          {Array(Numbers{value}), {1}},
          {Array(Numbers{5}), {1}}};
}

Store OpenStoreAt(const std::string& path, absl::Time now) {
  return Must(Store::Open(path, {.clock = [now] { return now; }}));
}

void Need(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// Each stage removes a row of the one before, overwrites one and adds one.
void WriteStage(const Store& store, int stage) {
  const auto counts = Must(store.OpenTable<int64_t, int64_t>(kCounts));
  const auto texts = Must(store.OpenTable<std::string, std::string>(kTexts));
  const auto edges = Must(store.OpenTable<int32_t, int64_t>(kEdges));
  const auto phrases = Must(store.OpenTable<std::string, int64_t>(kPhrases));
  const auto visits = Must(store.OpenTable<int64_t, int64_t>(kVisits));
  const std::string number = std::to_string(stage);
  if (stage == kLoaded) {
    Numbers keys(200);
    std::iota(keys.begin(), keys.end(), 0);
    Need(counts.Replace(keys, keys));
    Need(texts.Put("kept", LongText(stage)));
  }
  Need(store.Apply(Commit()
                       .Remove(counts, Numbers{stage})
                       .Accumulate(counts, Numbers{100}, Numbers{1})
                       .Insert(edges, std::vector{-stage, 7}, Numbers{stage})));
  Need(texts.Insert({"latest", number}, {LongText(stage), number}));
  Need(texts.Erase(std::to_string(stage - 1)));
  Numbers id(1);
  Need(phrases.AssignIds({std::string_view("a\0", 2), number}, id));
  Need(visits.Put(stage, stage));
  Must(ops::AddSparseToTensorsMap(store, kParked, Sparse(stage)));
}

[[noreturn]] void WriteAndDie(const std::string& folder) {
  for (int stage = kLoaded;; ++stage) {
    // Opening moves the log of the stage before into table and blob files.
    const Store store = OpenStoreAt(folder + "/store", TimeOf(stage));
    WriteStage(store, stage);
    if (stage == kLogged) ::raise(SIGKILL);
    if (stage <= kFolded) Need(store.Compact());
    SnapshotOptions options;
    if (stage > kLoaded)
      options.base = folder + "/" + kSnapshotAfter[stage - 1];
    if (stage == kFlushed) options.tables = {kCounts.name()};
    Must(store.WriteSnapshot(folder + "/" + kSnapshotAfter[stage], options));
  }
}

void WriteKilledSample(const std::string& folder) {
  fs::create_directories(folder + "/chain");
  const pid_t child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) [&]() noexcept { WriteAndDie(folder); }();
  int status = 0;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

template <typename K, typename V>
using RowsOf = std::map<std::vector<K>, V>;

// Reads the table both by its cursor and by its keys.
template <typename K, typename V, typename Tables>
void ExpectRows(const Tables& tables, const TableOptions& options,
                const RowsOf<K, V>& wanted) {
  SCOPED_TRACE(options.shared_name);
  const auto table = Must(Table<K, V>::From(tables.GetTable(options.name())));
  RowsOf<K, V> scanned;
  auto rows = table.Rows();
  for (const auto [key, value] : rows) {
    scanned[{key.begin(), key.end()}] = value[0];
  }
  EXPECT_OK(rows.status());
  EXPECT_EQ(scanned, wanted);
  for (const auto& [key, value] : wanted)
    EXPECT_EQ(Must(table.Get(key)), value);
}

template <typename Tables>
void ExpectCounts(const Tables& tables, int stage) {
  RowsOf<int64_t, int64_t> counts;
  for (int64_t key = stage + 1; key < 200; ++key) counts[{key}] = key;
  counts[{100}] += stage + 1;
  ExpectRows(tables, kCounts, counts);
  const auto table =
      Must(Table<int64_t, int64_t>::From(tables.GetTable(kCounts.name())));
  for (int key = 0; key <= stage; ++key)
    EXPECT_FALSE(Must(table.Contains(key)));
}

// `tables` is a store or a view.
template <typename Tables>
void ExpectStage(const Tables& tables, int last) {
  ExpectCounts(tables, last);
  RowsOf<int32_t, int64_t> edges;
  RowsOf<std::string, int64_t> phrases;
  RowsOf<int64_t, int64_t> visits;
  for (int stage = 0; stage <= last; ++stage) {
    edges[{-stage, 7}] = stage;
    phrases[{std::string("a\0", 2), std::to_string(stage)}] = stage;
    visits[{stage}] = stage;
  }
  ExpectRows(tables, kEdges, edges);
  ExpectRows(tables, kPhrases, phrases);
  ExpectRows(tables, kVisits, visits);
  ExpectRows<std::string, std::string>(
      tables, kTexts,
      {{{"kept"}, LongText(kLoaded)},
       {{"latest"}, LongText(last)},
       {{std::to_string(last)}, std::to_string(last)}});
  const TableName parked{"", kParked.shared_name, Namespace::kSparseMaps};
  EXPECT_EQ(Must(Must(tables.GetTable(parked)).Size()), last + 1);
}

// Write times, id counters and parked tensors show in what a store does next.
void ExpectWorkGoesOn(const std::string& path) {
  for (int stage = kLoaded; stage <= kLogged; ++stage) {
    const Store store = OpenStoreAt(path, TimeOf(stage) + absl::Minutes(61));
    ASSERT_OK(store.Compact());
    EXPECT_EQ(Must(Must(store.GetTable(kVisits.name())).Size()),
              kLogged - stage);
  }
  const Store store = OpenStoreAt(path, TimeOf(kLogged));
  Numbers id(1);
  ASSERT_OK(Must(store.OpenTable<std::string, int64_t>(kPhrases))
                .AssignIds({"new", "phrase"}, id));
  EXPECT_EQ(id[0], kLogged + 1);
  const ops::Tensor handles{Array(Numbers{0, 1, 2, 3}), {4}};
  EXPECT_EQ(Must(ops::TakeManySparseFromTensorsMap(store, kParked, handles,
                                                   DType::kInt64))
                .values.elements,
            Array(Numbers{kLoaded, kFolded, kFlushed, kLogged}));
}

// Each test gets a copy of a kept sample, or for "" a sample written now.
class KilledStore : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const char* chosen = std::getenv("STOWTABLE_KILLED_SAMPLE");
    std::string sample = SourcePath("tests/compatibility/" + GetParam());
    if (GetParam().empty()) {
      if (chosen == nullptr) return WriteKilledSample(copy_.path());
      sample = chosen;
      if (!fs::exists(sample)) WriteKilledSample(sample);
    }
    fs::copy(sample, copy_.path(), fs::copy_options::recursive);
  }

  const TempDir copy_;
  const std::string path_ = copy_ / "store";
};

TEST_P(KilledStore, AViewHasEveryWrite) {
  const View view = Must(View::Open(path_));
  ASSERT_OK(view.Verify());
  ExpectStage(view, kLogged);
}

TEST_P(KilledStore, OpensWholeAndCarriesOn) {
  for (const uint64_t budget : {2000, 0}) {
    const Store store =
        Must(Store::Open(path_, {.memory_budget = budget,
                                 .clock = [] { return TimeOf(kLogged); }}));
    ExpectStage(store, kLogged);
    ASSERT_OK(store.Compact());
    ExpectStage(store, kLogged);
  }
  ExpectWorkGoesOn(path_);
}

TEST_P(KilledStore, EachSnapshotHoldsItsStage) {
  for (const int stage : {kLoaded, kFolded, kFlushed}) {
    const View view = Must(View::Open(copy_ / kSnapshotAfter[stage]));
    ASSERT_OK(view.Verify());
    if (stage != kFlushed) {
      ExpectStage(view, stage);
    } else {
      ExpectCounts(view, stage);
      EXPECT_EQ(view.ListTables().size(), 1);
    }
  }
}

// The changes since the full snapshot lie in change lists, in the flushed
// journal and in the log.
TEST_P(KilledStore, ANewDeltaJoinsTheOldSnapshotAndHoldsOnlyChanges) {
  const Store store = OpenStoreAt(path_, TimeOf(kLogged));
  const std::string full = copy_ / kSnapshotAfter[kLoaded];
  const std::string delta = copy_ / "chain/new.stow";
  ASSERT_OK(store.WriteSnapshot(delta, {.base = full}));
  ExpectStage(Must(View::Open(delta)), kLogged);

  const auto bytes_of_counts = [](const std::string& path) {
    const View view = Must(View::Open(path));
    return Must(Must(view.GetTable(kCounts.name())).Stats()).disk_bytes;
  };
  EXPECT_GT(bytes_of_counts(delta), bytes_of_counts(full));
  EXPECT_LT(bytes_of_counts(delta), bytes_of_counts(full) * 5 / 4);
}

TEST_P(KilledStore, IsSalvagedWholeWithoutItsStoreFile) {
  fs::remove(path_ + "/STORE");
  ASSERT_TRUE(
      Must(Store::Recover(path_, {.snapshot_folder = copy_ / "chain"})).needed);
  ExpectStage(Must(View::Open(path_)), kLogged);
  ExpectWorkGoesOn(path_);
}

TEST_P(KilledStore, ThePartialSnapshotIsNotTakenForTheWholeStore) {
  EXPECT_ERROR(Store::RestoreNew(copy_ / "chain", copy_ / "new"),
               kFailedPrecondition, "chosen tables");
  fs::remove_all(path_ + "/db");
  ASSERT_OK(Store::Recover(
      path_, {.snapshot_folder = copy_ / "chain", .snapshot_only = true}));
  ExpectStage(Must(View::Open(path_)), kFolded);
}

INSTANTIATE_TEST_SUITE_P(Samples, KilledStore,
                         testing::Values("v1-killed", "v2-killed", ""),
                         [](const auto& sample) {
                           return sample.param.empty()
                                      ? "Fresh"
                                      : "Version" + sample.param.substr(1, 1);
                         });

}  // namespace
}  // namespace stowtable::test
