// Store::Recover. The new database is built beside the damaged one, and then:
//
//   1. STORE says "recovering", and where db/ is going. Open now refuses.
//   2. db/ is moved to that folder, and db.new/ to db/.
//   3. STORE says "ready", with the new floor.
//
// A run that finds step 1 done but not step 3 starts again, from the damaged
// database wherever that now lies.

#include "recovery/recover.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "absl/time/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "recovery/directory.h"
#include "recovery/salvage.h"
#include "recovery/saved_tables.h"
#include "storage/table_view.h"
#include "view/view_state.h"

namespace stowtable::internal {
namespace {

using Origin = RecoveredTable::Source;

std::string NewSetAsideName() {
  return fmt::format(
      "damaged-{}-{:04x}",
      absl::FormatTime("%Y%m%dT%H%M%SZ", absl::Now(), absl::UTCTimeZone()),
      RandomId() & 0xffff);
}

RecoveredTable Kept(const TableSource& table, Origin origin,
                    std::string damage) {
  const TableInfo info = InfoOf(table.options(), table.state());
  return {.name = table.options().name(),
          .source = origin,
          .rows = info.rows,
          .as_of = info.last_write,
          .damage = std::move(damage)};
}

class Recovery {
 public:
  Recovery(const Directory& directory, const RecoverOptions& options)
      : directory_(directory),
        options_(options),
        damaged_path_(directory.database_path()) {}

  StatusOr<RecoveryReport> Run() {
    Status damage = FindDamage();
    if (damage.ok()) return report_;
    if (!absl::IsDataLoss(damage)) return damage;
    report_ = {.needed = true, .damage = std::string(Message(damage))};
    RETURN_IF_ERROR(FindInterruptedRun());
    if (store_file_ && store_file_->id == 0) store_file_.reset();
    RETURN_IF_ERROR(Plan());
    if (!options_.dry_run) RETURN_IF_ERROR(Rebuild());
    return report_;
  }

 private:
  Status FindDamage() {
    StatusOr<StoreFile> store_file =
        ReadStoreFile(directory_.store_file_path());
    if (absl::IsNotFound(store_file.status())) {
      return DataLoss("the STORE file is missing");
    }
    ASSIGN_OR_RETURN(store_file_, std::move(store_file));
    if (store_file_->phase == StoreFile::Phase::kBuilding) {
      return directory_.ReadyStoreFile().status();
    }
    if (store_file_->phase == StoreFile::Phase::kRecovering) {
      return DataLoss("an earlier recovery was interrupted");
    }
    ASSIGN_OR_RETURN(const OpenDatabase opened, directory_.Check(*store_file_));
    ASSIGN_OR_RETURN(const TableSources sources, ViewTables(opened.tables));
    for (const auto& table : sources)
      report_.tables.push_back(Kept(*table, Origin::kIntact, ""));
    return ViewContent{sources}.Verify(options_.progress);
  }

  Status FindInterruptedRun() {
    if (!store_file_ || store_file_->set_aside.empty()) return OkStatus();
    const std::string aside = directory_ / store_file_->set_aside;
    ASSIGN_OR_RETURN(const bool moved, PathExists(aside));
    if (!moved) return OkStatus();
    damaged_path_ = aside;
    set_aside_ = store_file_->set_aside;
    return OkStatus();
  }

  // Whether the damaged database still knows which tables there are.
  bool CatalogIsCurrent() const {
    return salvage_ && (!store_file_ || salvage_->catalog_version >=
                                            store_file_->catalog_version);
  }

  const Floor* FloorOf(const TableName& name) const {
    if (!store_file_) return nullptr;
    const auto floor = store_file_->floors.find(name);
    return floor == store_file_->floors.end() ? nullptr : &floor->second;
  }

  Status ReadSalvage() {
    StatusOr<Salvage> salvage =
        SalvageDatabase(damaged_path_, options_.progress);
    if (absl::IsDataLoss(salvage.status())) return OkStatus();
    ASSIGN_OR_RETURN(salvage_, std::move(salvage));
    if (store_file_ && store_file_->id != salvage_->store_id) salvage_.reset();
    return OkStatus();
  }

  // The best witness of which tables existed, as snapshots may hold dropped
  // ones. Unset if damage has taken both the catalog and the STORE file.
  std::optional<KnownTables> FindKnownTables() const {
    KnownTables known;
    if (CatalogIsCurrent()) {
      for (const auto& [name, table] : salvage_->tables)
        known[name] = table.generation;
    } else if (store_file_) {
      for (const auto& [name, floor] : store_file_->floors)
        known[name] = floor.generation;
    } else {
      return std::nullopt;
    }
    return known;
  }

  // For a catalog that has lost renames of which the floor knows.
  void RenameSalvage(const KnownTables& known) {
    std::map<TableName, SalvagedTable> renamed;
    std::erase_if(salvage_->tables, [&](const auto& entry) {
      SalvagedTable table = entry.second;
      if (table.source != nullptr)
        table.source = UnderPresentName(table.source, known);
      if (table.source == nullptr) return false;
      renamed[table.source->options().name()] = table;
      return true;
    });
    renamed.merge(salvage_->tables);
    salvage_->tables = std::move(renamed);
  }

  Status Plan() {
    RETURN_IF_ERROR(ReadSalvage());
    const std::string folder =
        options_.snapshot_folder.empty()
            ? directory_.SnapshotFolder(store_file_.value_or(StoreFile()))
            : options_.snapshot_folder;
    const std::optional<KnownTables> known = FindKnownTables();
    if (salvage_ && known && !CatalogIsCurrent()) RenameSalvage(*known);
    const auto choose = options_.snapshot_only ? SavedAtOneInstant : SavedLast;
    StatusOr<SavedTables> saved =
        choose(folder, known, options_.progress, report_.skipped_snapshots);
    if (!absl::IsNotFound(saved.status())) {
      ASSIGN_OR_RETURN(saved_, std::move(saved));
    } else if (!salvage_ || options_.snapshot_only) {
      return DataLoss("cannot recover, and nothing was modified: {}; {}",
                      report_.damage, Message(saved.status()));
    }
    std::set<TableName> names;
    for (const auto& [name, generation] : known.value_or(KnownTables()))
      names.insert(name);
    if (options_.snapshot_only || !known) {
      for (const auto& [name, table] : saved_) names.insert(name);
    }
    for (const TableName& name : names) PlanTable(name);
    return OkStatus();
  }

  // What the database has of a table, held against the floor.
  SalvagedTable SalvageOf(const TableName& name) const {
    SalvagedTable table{nullptr, report_.damage};
    if (salvage_ && salvage_->tables.contains(name)) {
      table = salvage_->tables.at(name);
    }
    const Floor* floor = FloorOf(name);
    if (floor != nullptr) {
      table.counter = std::max(table.counter, floor->counter);
    }
    if (options_.snapshot_only) {
      return {nullptr, "only the snapshot was asked for", table.counter};
    }
    if (table.source == nullptr || !table.damage.empty()) return table;
    const Position& reached = table.source->state().position;
    if (!store_file_) {
      table.damage = "without the STORE file, missing writes would not show";
    } else if (floor != nullptr && floor->generation != reached.generation) {
      if (!CatalogIsCurrent()) table.damage = "its replacement is missing";
    } else if (floor != nullptr && floor->number > reached.number) {
      table.damage = fmt::format("writes {} to {} are missing",
                                 reached.number + 1, floor->number);
    }
    return table;
  }

  bool IsLater(const TableSource& saved, const TableSource& salvaged) const {
    const Position& a = saved.state().position;
    const Position& b = salvaged.state().position;
    if (a.generation == b.generation) return a.number > b.number;
    const Floor* floor = FloorOf(saved.options().name());
    return !CatalogIsCurrent() && floor != nullptr &&
           floor->generation == a.generation;
  }

  void PlanTable(const TableName& name) {
    SalvagedTable table = SalvageOf(name);
    const auto saved = saved_.find(name);
    const bool from_snapshot =
        saved != saved_.end() && (table.source == nullptr ||
                                  IsLater(*saved->second.table, *table.source));
    Origin origin = table.damage.empty() ? Origin::kIntact : Origin::kSalvaged;
    if (from_snapshot) {
      if (table.damage.empty()) table.damage = "the snapshot has later writes";
      table.source = saved->second.table;
      origin = Origin::kSnapshot;
    }
    if (table.source == nullptr) {
      return report_.tables.push_back({.name = name, .damage = table.damage});
    }
    copies_.push_back(table.source);
    ready_.floors[name].counter = table.counter;
    report_.tables.push_back(Kept(*table.source, origin, table.damage));
    if (from_snapshot) report_.tables.back().snapshot = saved->second.path;
  }

  Status Rebuild() {
    // What is left in db/ then is a part of the old database, or a new one.
    if (!set_aside_.empty()) {
      RETURN_IF_ERROR(RemoveTree(directory_.database_path()));
    }
    const std::string fresh = directory_.new_database_path();
    if (store_file_) {
      ready_.snapshot_folder = store_file_->snapshot_folder;
      ready_.feed_folder = store_file_->feed_folder;
    }
    Status built = BuildDatabase(fresh, copies_, options_.progress, ready_);
    if (!built.ok()) {
      RemoveTree(fresh).IgnoreError();
      return built;
    }
    copies_.clear();
    salvage_.reset();

    // An id of 0 tells a later run that the STORE file had been lost.
    StoreFile recovering = store_file_.value_or(StoreFile());
    recovering.phase = StoreFile::Phase::kRecovering;
    recovering.set_aside = set_aside_.empty() ? NewSetAsideName() : set_aside_;
    report_.set_aside = directory_ / recovering.set_aside;
    RETURN_IF_ERROR(MakeDirectory(damaged_path_));
    RETURN_IF_ERROR(WriteStoreFile(directory_.store_file_path(), recovering));
    if (set_aside_.empty()) {
      RETURN_IF_ERROR(MoveDirectory(damaged_path_, report_.set_aside));
    }
    RETURN_IF_ERROR(MoveDirectory(fresh, directory_.database_path()));
    return WriteStoreFile(directory_.store_file_path(), ready_);
  }

  const Directory& directory_;
  const RecoverOptions& options_;
  std::string damaged_path_;
  // Where an interrupted run has moved the damaged database, if it has.
  std::string set_aside_;
  // Each is absent if damage has taken it.
  std::optional<StoreFile> store_file_;
  std::optional<Salvage> salvage_;
  SavedTables saved_;
  // What the new database will hold, and the STORE file that goes with it.
  TableSources copies_;
  StoreFile ready_{.id = RandomId()};
  RecoveryReport report_;
};

}  // namespace

StatusOr<RecoveryReport> Recover(const std::string& path,
                                 const RecoverOptions& options) {
  using Use = Directory::Use;
  ASSIGN_OR_RETURN(
      const auto directory,
      Directory::Lock(path, options.dry_run ? Use::kRead : Use::kWrite));
  return Recovery(*directory, options).Run();
}

}  // namespace stowtable::internal
