// Names, options and descriptions. Every member has a default, and later
// releases only append members, so use designated initializers.

#ifndef STOWTABLE_OPTIONS_H_
#define STOWTABLE_OPTIONS_H_

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "stowtable/types.h"

namespace stowtable {

enum class OpenMode { kCreateIfMissing, kMustExist, kMustBeNew };

// What a write has survived once it returns OK.
enum class Durability {
  // A power cut: the write was synced. Concurrent writers share syncs.
  kPowerLoss,
  // The death of the process. Syncs follow about once a second, so a power cut
  // takes the last writes, whole and newest first.
  kProcessCrash,
};

// A table and a sparse tensors map (ops.h) may have the same name.
enum class Namespace : uint8_t { kTables = 0, kSparseMaps = 1 };

// Names are any bytes. An empty container means "localhost".
struct TableName {
  std::string container = {};
  std::string shared_name = {};
  Namespace space = Namespace::kTables;

  auto operator<=>(const TableName&) const = default;
};

// A table's definition. Opening an existing table checks the dtypes, the shapes
// and a time_to_live that is set. The rest, attributes too, counts only when it
// is created, and is ignored later: Store::AlterTable changes a table.
struct TableOptions {
  std::string container = {};
  std::string shared_name = {};
  // OpenTable<K, V> fills in these two.
  DType key_dtype = DType::kInt64;
  DType value_dtype = DType::kFloat32;
  Shape key_shape = {};
  Shape value_shape = {};
  OpenMode mode = OpenMode::kCreateIfMissing;
  // The index starts with this many slots (at most 2^30) and grows once this
  // share of them is in use. Factors outside 0.05 to 0.95 act as those bounds.
  // Only a budget makes it smaller than it started.
  int64_t initial_num_buckets = 0;
  float max_load_factor = 0.8F;
  // A row stays at least this long after its last write; then a background
  // sweep removes it.
  absl::Duration time_to_live = absl::InfiniteDuration();
  // Kept with the table and in its snapshots, for the caller's own use.
  std::map<std::string, std::string> attributes = {};
  Namespace space = Namespace::kTables;
  // A new table with no name, which no listing or snapshot shows, and which
  // goes with its last handle or the process.
  bool is_private = false;

  TableName name() const { return {container, shared_name, space}; }
};

// A table attribute that names another table of the same container, with keys
// of the same type. When a row of that one expires, the row with its key goes
// from this one in the same commit.
inline constexpr char kExpiresWithAttribute[] = "stowtable.expires_with";

// What Store::AlterTable changes. Whatever is not named stays.
struct TableChanges {
  // InfiniteDuration turns expiry off.
  std::optional<absl::Duration> time_to_live = {};
  // An attribute with no value is removed.
  std::map<std::string, std::optional<std::string>> attributes = {};
};

// For Store::RenameTable and Store::CopyTable.
struct MoveOptions {
  // Whether a table that has the new name gives way. Its handles then follow,
  // if the type is the same, and ids that it has issued stay used.
  bool replace = false;
  // Follows a copy, in rows.
  Progress progress = {};
};

struct TableInfo {
  TableOptions options = {};
  int64_t rows = 0;
  // InfinitePast if the table was never written.
  absl::Time last_write = absl::InfinitePast();
};

// Snapshots taken in the background, when either threshold is passed and
// something has changed. Off by default.
struct AutoSnapshotOptions {
  absl::Duration interval = absl::InfiniteDuration();
  uint64_t changed_bytes = 0;  // 0: no threshold
  // Empty means snapshots/ in the store. One store to a folder.
  std::string folder = {};
  // A chain is a full snapshot and up to this many deltas.
  int deltas_per_chain = 7;
  // An older chain is deleted only once these newer ones have verified.
  int chains_kept = 2;
};

// Something that an open store has done in the background, or met.
struct Event {
  // Later releases may add kinds.
  enum class Kind {
    kFold,       // a table's journal has become a run
    kMerge,      // a step of a merge of a table's runs has ended
    kStall,      // writes were held up; one event sums up a second
    kSnapshot,   // a snapshot, a backup or a full file of the feed is written
    kMigration,  // the store or a table has left an older format
    kError,      // background work has failed, or writes have stopped
  };

  Kind kind = Kind::kError;
  // One line for a log, which names the table or the file.
  std::string message = {};
  // Unset if it is about the whole store.
  std::optional<TableName> table = {};
  absl::Duration duration = absl::ZeroDuration();
  // Of journal folded, or of rows or the file written.
  uint64_t bytes = 0;
  absl::Status error = {};  // for kError
  absl::Time time = absl::InfinitePast();
};

struct StoreOptions {
  OpenMode mode = OpenMode::kCreateIfMissing;
  Durability durability = Durability::kPowerLoss;
  // Bytes for cached rows, memtables, directories, filters and fold buffers
  // together. 0 means no limit: open tables become wholly resident.
  uint64_t memory_budget = 0;
  // Writers slow down past half of this much unfolded journal and wait at all
  // of it. 0 means 512 MiB, or a share of memory_budget.
  uint64_t max_journal_bytes = 0;
  AutoSnapshotOptions snapshots = {};
  // Tells the time for expiry and snapshots, on any thread. Empty: absl::Now.
  std::function<absl::Time()> clock = {};
  // How often to publish changes for View::Follow. Off by default.
  absl::Duration feed_interval = absl::InfiniteDuration();
  // Empty means feed/ in the store. It is the feed's alone, and no backup.
  std::string feed_folder = {};
  // Empty means every table. These need not exist yet.
  std::vector<TableName> feed_tables = {};
  // Called in order on a thread of its own, so it delays nothing and may use
  // the store. Close waits for it. If it falls 1,024 events behind, later ones
  // are dropped, and a kError says how many.
  std::function<void(const Event&)> on_event = {};
};

struct WriteOptions {
  // When to stop waiting for room in a full journal, or for expiry to catch up,
  // by the real clock.
  absl::Time deadline = absl::InfiniteFuture();
  // In place of the store's. A synced write makes all before it durable too.
  std::optional<Durability> durability = {};
};

struct CursorOptions {
  // One key. The cursor starts there, or at the next that the table has.
  Elements from = {};
  // Leaves the values empty.
  bool keys_only = false;
  // Gives the keys of one of `parts` parts, counted from 0. A key's part
  // depends on that key alone, so jobs that look at different times, or in
  // different processes, never share a key or leave one out. Each reads all the
  // table.
  int64_t part = 0;
  int64_t parts = 1;
};

struct SnapshotOptions {
  // Empty means every table.
  std::vector<TableName> tables = {};
  // An earlier snapshot or delta in the same folder as the new file, which then
  // holds only what has changed since.
  std::string base = {};
  std::string label = {};
  Progress progress = {};
};

// A backup is the next snapshot of a folder. The names of the files, the chains
// and their deletion are those of automatic snapshots.
struct BackupOptions {
  // An older chain is deleted once this many newer ones have verified. 0 keeps
  // them all. Those of another store are never deleted, and a store that has
  // been recovered, or made by RestoreNew, counts as another.
  int chains_kept = 0;
  int deltas_per_chain = 7;
  // Empty means every table. Give each choice a folder of its own.
  std::vector<TableName> tables = {};
  std::string label = {};
  Progress progress = {};
};

struct SnapshotInfo {
  std::string path = {};
  std::string id = {};         // 32 hex digits
  std::string parent_id = {};  // empty for a full snapshot
  std::string parent_file = {};
  absl::Time time = absl::InfinitePast();
  std::string label = {};
  uint64_t bytes = 0;
  // False if tables of the store were left out. Unset if the file does not say,
  // as with those that release 1 wrote on request.
  std::optional<bool> whole_store = {};
};

struct RestoreOptions {
  // Empty means that the whole store becomes the snapshot, so tables that the
  // snapshot lacks are dropped. Otherwise only these tables change. If empty,
  // a folder whose newest snapshot leaves tables out is FAILED_PRECONDITION.
  std::vector<TableName> tables = {};
  Progress progress = {};
};

enum class LoadMode {
  kCreate,   // the table must be new
  kReplace,  // its old rows go, and its definition becomes the one given
  kMerge,    // its old rows stay unless overwritten
};

enum class OnDuplicate { kError, kFirst, kLast };

struct LoadOptions {
  LoadMode mode = LoadMode::kCreate;
  OnDuplicate on_duplicate = OnDuplicate::kError;
  // What the numbers given to Loader::Add count, for error messages.
  std::string place_name = "row";
  // Finish checks and counts, and changes nothing.
  bool dry_run = false;
  // Follows Finish, in rows.
  Progress progress = {};
  // Spells out a place that place_name and a number would not, such as a line
  // of one of several files. Called on the caller's thread.
  std::function<std::string(int64_t place)> name_place = {};
};

}  // namespace stowtable

#endif  // STOWTABLE_OPTIONS_H_
