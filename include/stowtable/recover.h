// Rebuilding a store that Open or Verify has found damaged: see Store::Recover.

#ifndef STOWTABLE_RECOVER_H_
#define STOWTABLE_RECOVER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "stowtable/options.h"

namespace stowtable {

struct RecoverOptions {
  // Report what would be kept, and change nothing.
  bool dry_run = false;
  // Where the snapshots are, if not where the store last kept them.
  std::string snapshot_folder = {};
  // Salvage nothing, and go by the newest snapshot of the whole store. Tables
  // then all come from one instant, which matters when commits span them.
  bool snapshot_only = false;
  Progress progress = {};
};

struct RecoveredTable {
  enum class Source {
    kIntact,    // every write that the store is known to have had
    kSalvaged,  // the database's own rows, as they were at an earlier write
    kSnapshot,
    kLost,  // nothing trustworthy was left; the table no longer exists
  };

  TableName name = {};
  Source source = Source::kLost;
  int64_t rows = 0;
  // The time of the last write that was kept.
  absl::Time as_of = absl::InfinitePast();
  std::string snapshot = {};  // the file, for kSnapshot
  std::string damage = {};    // what was wrong, unless kIntact
};

struct RecoveryReport {
  // False if the store verified, and so was left alone.
  bool needed = false;
  std::string damage = {};
  // Where the damaged database now lies. It is never deleted.
  std::string set_aside = {};
  std::vector<RecoveredTable> tables = {};
  // One message for each snapshot that did not verify.
  std::vector<std::string> skipped_snapshots = {};
};

}  // namespace stowtable

#endif  // STOWTABLE_RECOVER_H_
