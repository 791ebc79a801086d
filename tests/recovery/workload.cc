#include "recovery/workload.h"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status.h"
#include "storage/rocks/database_options.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

constexpr absl::Time kFirstStart = absl::FromUnixSeconds(1'000'000'000);
constexpr std::array kUsualTables = {"weights", "words", "counts", "recent",
                                     "ids"};

// What kInsert, kRemove or kAccumulate does to the model.
void Edit(Action action, const Rows& rows, Rows& table) {
  for (const auto& [key, value] : rows) {
    if (action == Action::kInsert) table[key] = value;
    if (action == Action::kAccumulate) table[key] += value;
    if (action == Action::kRemove) table.erase(key);
  }
}

absl::StatusOr<AnyTable> TableOf(const Service& service,
                                 const std::string& name) {
  return service.store().GetTable({.shared_name = name});
}

// RocksDB lists its column families in the newest of its OPTIONS files.
absl::Status CheckNoLeftovers(const std::string& store, size_t tables) {
  std::string options;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(store)) {
    const std::string path = entry.path();
    // A damaged database is set aside just as the crash left it.
    if (path.starts_with(store + "/damaged-")) continue;
    if (IsPendingFileName(entry.path().filename().string())) {
      return Error(Code::kInternal, "{} was left behind", path);
    }
    if (path.starts_with(store + "/db/OPTIONS-") && !path.ends_with("tmp")) {
      options = std::max(options, path);
    }
  }
  const std::string text = ReadFile(options);
  size_t families = 0;
  for (size_t at = 0; (at = text.find("[CFOptions ", at)) != text.npos; ++at) {
    ++families;
  }
  if (families != tables + 1) {
    return Error(Code::kInternal, "{} families for {} tables", families,
                 tables);
  }
  return absl::OkStatus();
}

// Each test gets an equal share of the time that was left when it began.
bool TestIsOutOfTime() {
  const char* seconds = std::getenv("STOWTABLE_LONG_SECONDS");
  const testing::UnitTest& run = *testing::UnitTest::GetInstance();
  if (seconds == nullptr || run.current_test_info() == nullptr) return false;
  int to_come = 0;
  for (int s = 0; s < run.total_test_suite_count(); ++s) {
    const testing::TestSuite& suite = *run.GetTestSuite(s);
    for (int t = 0; t < suite.total_test_count(); ++t) {
      const testing::TestInfo& test = *suite.GetTestInfo(t);
      if (test.should_run() && test.result()->start_timestamp() == 0) ++to_come;
    }
  }
  const absl::Time began = absl::FromUnixMillis(
      run.current_test_info()->result()->start_timestamp());
  const absl::Time end = absl::FromUnixMillis(run.start_timestamp()) +
                         absl::Seconds(std::strtod(seconds, nullptr));
  return absl::Now() > began + (end - began) / (to_come + 1);
}

}  // namespace

bool IsLongMode() {
  const char* text = std::getenv("STOWTABLE_LONG");
  return text != nullptr && std::string_view(text) == "1";
}

int Scale(int quick, int thorough) {
  return IsLongMode() && !TestIsOutOfTime() ? thorough : quick;
}

bool Eventually(const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(10));
  }
  return true;
}

std::string VariantName(const testing::TestParamInfo<unsigned>& info) {
  return fmt::format("{}{}{}{}{}",
                     info.param & kUnsynced ? "ProcessCrash" : "PowerLoss",
                     info.param & kTinyJournal ? "TinyJournal" : "",
                     info.param & kTinyBudget ? "TinyBudget" : "",
                     info.param & kAutoSnapshots ? "AutoSnapshots" : "",
                     info.param & kFeed ? "Feed" : "");
}

Service::Service(std::string root, unsigned variant, int number)
    : root_(std::move(root)),
      micros_(absl::ToUnixMicros(kFirstStart + number * 100 * kTimeToLive)) {
  options_.clock = [this] { return absl::FromUnixMicros(++micros_); };
  if (variant & kUnsynced) options_.durability = Durability::kProcessCrash;
  if (variant & kTinyJournal) options_.max_journal_bytes = 24 << 10;
  if (variant & kTinyBudget) options_.memory_budget = 4 << 10;
  if (variant & kFeed) options_.feed_interval = absl::Milliseconds(5);
  if (variant & kAutoSnapshots) {
    options_.snapshots = {.changed_bytes = 8 << 10, .deltas_per_chain = 2};
  }
}

absl::Status Service::Start() {
  RETURN_IF_ERROR(Open());
  const absl::StatusOr<AnyTable> recent = TableOf(*this, "recent");
  if (absl::IsNotFound(recent.status())) return absl::OkStatus();
  RETURN_IF_ERROR(recent.status());
  Rows all;
  for (int64_t key = 0; key < kKeySpace; ++key) all[key];
  return recent->Remove(KeysOf("recent", all));
}

Model Service::AfterStart(Model model) {
  if (model.tables.contains("recent")) model.tables["recent"].clear();
  return model;
}

absl::Status Service::Open() {
  const absl::Cleanup restore = [usual = manifest_history_bytes] {
    manifest_history_bytes = usual;
  };
  if (options_.max_journal_bytes != 0) manifest_history_bytes = 2 << 10;
  ASSIGN_OR_RETURN(store_, Store::Open(StoreIn(root_), options_));
  return absl::OkStatus();
}

absl::Status Service::Close() {
  const std::optional<Store> store = std::exchange(store_, std::nullopt);
  return store ? store->Close() : absl::OkStatus();
}

const char* Describe(Action action) {
  constexpr std::array kNames = {
      "Insert",       "Remove", "Accumulate", "Commit", "AssignIds",
      "Replace",      "Merge",  "Create",     "Drop",   "Fold",
      "Expire",       "Sync",   "Snapshot",   "Delta",  "Restore",
      "SyncedInsert", "Copy",   "Rename",     "Alter",  "Reopen",
      "Start"};
  return kNames[static_cast<size_t>(action)];
}

Workload::Workload(uint64_t seed, Model start)
    : random_(seed), model_(std::move(start)) {}

Step Workload::Next() {
  for (const char* table : kUsualTables) {
    if (!model_.tables.contains(table)) return Make(Action::kCreate, table);
  }
  // Two steps in three are plain writes, the first four actions.
  const auto choices = static_cast<uint64_t>(Action::kReopen) + 1;
  auto action =
      static_cast<Action>(random_() % (random_() % 5 < 3 ? 4 : choices));
  std::string table =
      std::next(model_.tables.begin(),
                static_cast<int>(random_() % model_.tables.size()))
          ->first;
  if (action == Action::kCreate || action == Action::kDrop) {
    table = "extra";
    action = model_.tables.contains(table) ? Action::kDrop : Action::kCreate;
  }
  if (action == Action::kRename && !model_.tables.contains("extra"))
    action = Action::kCopy;
  if (action == Action::kSyncedInsert) table = "weights";
  if ((action == Action::kDelta && last_snapshot_.empty()) ||
      (action == Action::kRestore && !can_restore_)) {
    action = Action::kSnapshot;
  }
  if (table == "ids" &&
      (action == Action::kInsert || action == Action::kAccumulate ||
       action == Action::kReplace || action == Action::kMerge)) {
    action = Action::kAssignIds;
  }
  if (table == "words" && action == Action::kAccumulate) table = "weights";
  return Make(action, table);
}

Step Workload::Make(Action action, const std::string& table) {
  Step step{.action = action};
  switch (action) {
    case Action::kInsert:
    case Action::kRemove:
    case Action::kAccumulate:
    case Action::kSyncedInsert:
      Write(step, table);
      break;
    case Action::kCommit:
      CommitToThree(step);
      break;
    case Action::kAssignIds:
      AssignIds(step);
      break;
    case Action::kReplace:
    case Action::kMerge:
      Load(step, table);
      break;
    case Action::kSnapshot:
    case Action::kDelta:
    case Action::kRestore:
      Snapshot(step);
      break;
    case Action::kCopy:
    case Action::kRename:
    case Action::kAlter:
      Redefine(step);
      break;
    default:
      Maintain(step, table);
  }
  step.after = model_;
  return step;
}

Rows Workload::SomeRows() {
  Rows rows;
  for (uint64_t count = 1 + random_() % 24; count > 0; --count) {
    const auto key = static_cast<int64_t>(random_() % kKeySpace);
    rows[key] = static_cast<int64_t>(random_() % 1'000'000);
  }
  return rows;
}

void Workload::Write(Step& step, const std::string& table) {
  const Rows rows = SomeRows();
  step.synced = step.action == Action::kSyncedInsert;
  Edit(step.synced ? Action::kInsert : step.action, rows,
       model_.tables.at(table));
  step.run = [table, action = step.action, keys = KeysOf(table, rows),
              values =
                  ValuesOf(table, rows)](Service& service) -> absl::Status {
    ASSIGN_OR_RETURN(const AnyTable handle, TableOf(service, table));
    if (action == Action::kInsert) return handle.Insert(keys, values);
    if (action == Action::kSyncedInsert)
      return handle.Insert(keys, values,
                           {.durability = Durability::kPowerLoss});
    if (action == Action::kRemove) return handle.Remove(keys);
    return handle.Accumulate(keys, values);
  };
}

void Workload::CommitToThree(Step& step) {
  const Rows rows = SomeRows();
  const Rows gone = SomeRows();
  Edit(Action::kAccumulate, rows, model_.tables.at("weights"));
  Edit(Action::kInsert, rows, model_.tables.at("words"));
  Edit(Action::kRemove, gone, model_.tables.at("words"));
  Edit(Action::kAccumulate, gone, model_.tables.at("counts"));
  step.run = [rows, gone](Service& service) -> absl::Status {
    ASSIGN_OR_RETURN(const AnyTable weights, TableOf(service, "weights"));
    ASSIGN_OR_RETURN(const AnyTable words, TableOf(service, "words"));
    ASSIGN_OR_RETURN(const AnyTable counts, TableOf(service, "counts"));
    Commit commit;
    commit
        .Accumulate(weights, KeysOf("weights", rows), ValuesOf("weights", rows))
        .Insert(words, KeysOf("words", rows), ValuesOf("words", rows))
        .Update({words},
                [&gone](std::span<Transaction> tables) {
                  return tables[0].Remove(KeysOf("words", gone));
                })
        .Accumulate(counts, KeysOf("counts", gone), ValuesOf("counts", gone));
    return service.store().Apply(commit);
  };
}

void Workload::AssignIds(Step& step) {
  Rows rows = SomeRows();
  for (auto& [key, id] : rows) {
    const auto [row, is_new] =
        model_.tables.at("ids").emplace(key, model_.next_id);
    if (is_new) {
      ++model_.next_id;
      step.synced = true;
    }
    id = row->second;
  }
  step.run = [keys = KeysOf("ids", rows), expected = ValuesOf("ids", rows)](
                 Service& service) -> absl::Status {
    ASSIGN_OR_RETURN(const AnyTable table, TableOf(service, "ids"));
    Array ids(DType::kInt64, keys.size());
    RETURN_IF_ERROR(table.AssignIds(keys, ids.as<int64_t>()));
    return ids == expected ? absl::OkStatus()
                           : absl::InternalError("wrong ids");
  };
}

void Workload::Load(Step& step, const std::string& table) {
  const Rows rows = SomeRows();
  const bool merge = step.action == Action::kMerge;
  if (!merge) model_.tables.at(table).clear();
  Edit(Action::kInsert, rows, model_.tables.at(table));
  step.synced = true;
  step.run = [table, merge, keys = KeysOf(table, rows),
              values =
                  ValuesOf(table, rows)](Service& service) -> absl::Status {
    if (!merge) {
      ASSIGN_OR_RETURN(const AnyTable handle, TableOf(service, table));
      return handle.Replace(keys, values);
    }
    ASSIGN_OR_RETURN(
        Loader loader,
        service.store().Load(OptionsOf(table), {.mode = LoadMode::kMerge}));
    RETURN_IF_ERROR(loader.Add(keys, values));
    return loader.Finish().status();
  };
}

void Workload::Snapshot(Step& step) {
  step.synced = true;
  if (step.action == Action::kRestore) {
    model_.tables = last_snapshot_model_.tables;
    model_.alterations = last_snapshot_model_.alterations;
    step.run = [file = last_snapshot_](Service& service) {
      return service.store().Restore(service.root() + "/" + file);
    };
    return;
  }
  const std::string base = step.action == Action::kDelta ? last_snapshot_ : "";
  step.snapshot = last_snapshot_ = fmt::format("{:016x}.stow", random_());
  last_snapshot_model_ = model_;
  can_restore_ = true;
  step.run = [base, file = step.snapshot](Service& service) {
    const std::string folder = service.root() + "/";
    return service.store()
        .WriteSnapshot(folder + file,
                       {.base = base.empty() ? "" : folder + base})
        .status();
  };
}

void Workload::Redefine(Step& step) {
  const Action action = step.action;
  Tables& tables = model_.tables;
  if (action == Action::kCopy) tables["extra"] = tables.at("counts");
  if (action == Action::kRename)
    tables["counts"] = tables.extract("extra").mapped();
  if (action == Action::kAlter) ++model_.alterations;
  step.synced = true;
  step.run = [action,
              changes = Alteration(model_.alterations)](Service& service) {
    const Store& store = service.store();
    if (action == Action::kAlter)
      return store.AlterTable({"", "words"}, changes);
    if (action == Action::kCopy)
      return store.CopyTable({"", "counts"}, {"", "extra"}, {.replace = true});
    return store.RenameTable({"", "extra"}, {"", "counts"}, {.replace = true});
  };
}

void Workload::Maintain(Step& step, const std::string& table) {
  const Action action = step.action;
  if (action == Action::kCreate) model_.tables[table];
  if (action == Action::kDrop) model_.tables.erase(table);
  if (action == Action::kExpire) {
    model_.tables.at("recent").clear();
    can_restore_ = false;
  }
  step.synced = action != Action::kFold && action != Action::kExpire;
  step.run = [action, table](Service& service) -> absl::Status {
    switch (action) {
      case Action::kCreate:
        return service.store().OpenTable(OptionsOf(table)).status();
      case Action::kDrop:
        return service.store().DropTable({.shared_name = table});
      case Action::kSync:
        return service.store().Sync();
      case Action::kReopen:
        RETURN_IF_ERROR(service.Close());
        return service.Open();
      case Action::kExpire:
        service.Pass(2 * kTimeToLive);
        [[fallthrough]];
      default:
        return service.store().Compact();
    }
  };
}

StoreOptions Timeless(OpenMode mode) {
  return {.mode = mode, .clock = [] { return kFirstStart; }};
}

absl::StatusOr<Model> Inspect(const std::string& root, OpenMode mode) {
  ASSIGN_OR_RETURN(const Store store,
                   Store::Open(StoreIn(root), Timeless(mode)));
  ASSIGN_OR_RETURN(Model model, ReadModel(store));
  RETURN_IF_ERROR(
      At("the view", CheckSame(ReadTables(store.GetView()), model.tables)));
  if (const auto counts = model.tables.find("counts");
      counts != model.tables.end()) {
    ASSIGN_OR_RETURN(const AnyTable table,
                     store.OpenTable(OptionsOf("counts")));
    RETURN_IF_ERROR(table.Insert(KeysOf("counts", counts->second),
                                 ValuesOf("counts", counts->second)));
  }
  RETURN_IF_ERROR(store.Close());
  RETURN_IF_ERROR(CheckNoLeftovers(StoreIn(root), model.tables.size()));
  return model;
}

}  // namespace stowtable::test
