// A seeded stream of calls on a store, each with the state it must lead to.

#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "recovery/disk_model.h"
#include "recovery/model.h"
#include "stowtable/store.h"

namespace stowtable::test {

// Whether STOWTABLE_LONG is 1.
bool IsLongMode();
// `quick`, or in the long mode `thorough`. If STOWTABLE_LONG_SECONDS is set, a
// test that has used up its share of them gets `quick` again, and so soon ends.
int Scale(int quick, int thorough);

// Polls for what the background does. False after a minute.
bool Eventually(const std::function<bool()>& condition);

// Bits that choose a store's options.
enum Variant : unsigned {
  kPlain = 0,
  kUnsynced = 1,     // Durability::kProcessCrash
  kTinyJournal = 2,  // folds after every few writes, and new MANIFESTs
  kTinyBudget = 4,   // a few rows in memory
  kAutoSnapshots = 8,
  kFeed = 16,
  kVariants = 32,
};

std::string VariantName(const testing::TestParamInfo<unsigned>& info);

// Snapshots that steps write lie beside it.
inline std::string StoreIn(const std::string& root) { return root + "/store"; }

// One process's use of the store in `root`. Its clock is its own, and those of
// later ones, by `number`, are later.
class Service {
 public:
  Service(std::string root, unsigned variant, int number = 0);

  // Opens the store and empties "recent", whose rows have expired meanwhile.
  absl::Status Start();
  static Model AfterStart(Model model);

  absl::Status Open();
  absl::Status Close();
  const Store& store() const { return store_.value(); }
  const std::string& root() const { return root_; }
  void Pass(absl::Duration time) { micros_ += absl::ToInt64Microseconds(time); }

 private:
  std::string root_;
  std::atomic<int64_t> micros_;
  StoreOptions options_;
  std::optional<Store> store_;
};

enum class Action {
  kInsert,
  kRemove,
  kAccumulate,
  kCommit,
  kAssignIds,
  kReplace,
  kMerge,
  kCreate,
  kDrop,
  kFold,
  kExpire,
  kSync,
  kSnapshot,
  kDelta,
  kRestore,
  kSyncedInsert,  // whatever the store's durability
  kCopy,          // "counts" to "extra", replacing it
  kRename,        // "extra" to "counts", replacing it
  kAlter,         // "words"; see Model::alterations
  kReopen,
  kStart,  // Service::Start, which no Workload makes
};

const char* Describe(Action action);

struct Step {
  Action action = Action::kStart;
  std::function<absl::Status(Service&)> run = {};
  Model after = {};
  // Once this returns, it and all before it survive a power cut, whatever the
  // durability.
  bool synced = false;
  // The file it writes, below the root, if any.
  std::string snapshot = {};
};

// Touches no store, so a process can work out what another one did.
class Workload {
 public:
  Workload(uint64_t seed, Model start);

  // Creates the usual tables, then chooses at random.
  Step Next();
  // kDelta and kRestore need an earlier snapshot, and kDrop and kRename a
  // table "extra".
  Step Make(Action action, const std::string& table);
  const Model& model() const { return model_; }

 private:
  Rows SomeRows();
  void Write(Step& step, const std::string& table);
  void CommitToThree(Step& step);
  void AssignIds(Step& step);
  void Load(Step& step, const std::string& table);
  void Snapshot(Step& step);
  void Redefine(Step& step);
  void Maintain(Step& step, const std::string& table);

  Random random_;
  Model model_;
  std::string last_snapshot_;
  Model last_snapshot_model_;
  // Not once its rows have expired: the sweep would take them at any time.
  bool can_restore_ = false;
};

// Opens the store in `root` with a clock at which nothing expires, reads it
// every way there is, and checks that it takes a write and has no leftovers.
absl::StatusOr<Model> Inspect(const std::string& root,
                              OpenMode mode = OpenMode::kMustExist);
// Options for such a store.
StoreOptions Timeless(OpenMode mode = OpenMode::kMustExist);

}  // namespace stowtable::test
