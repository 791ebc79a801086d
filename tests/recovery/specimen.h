// A small store with a past, to fail and to damage.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "recovery/disk_model.h"
#include "recovery/workload.h"

namespace stowtable::test {

// It has tables "weights", "words", "counts" and "ids"; every kind of RocksDB
// file, with writes still in the log; and a snapshot and its delta, both beside
// the store and in its snapshots/.
struct Specimen {
  Image closed = {};
  Image killed = {};  // just before closing
  Image chain = {};   // the snapshot and the delta alone
  // Every state it has been in, oldest first.
  std::vector<Model> past = {};
  Step snapshot = {};
  Step delta = {};
  // Carries on from the last state.
  Workload workload;

  const Model& model() const { return past.back(); }
};

const Specimen& TheSpecimen();

// Reads as a whole record of RocksDB's log, with the wrong checksum.
inline constexpr std::string_view kGarbageRecord("crc!\4\0\1junk", 11);

// The paths in `image` that contain `part`, in order.
std::vector<std::string> PathsWith(const Image& image, std::string_view part);

// Runs Store::Recover on a damaged copy of the specimen, and checks that each
// table is what the report says it is.
absl::StatusOr<RecoveryReport> RecoverSpecimen(
    const std::string& root, const RecoverOptions& options = {});

// Store::RestoreNew of the chain in `root`, and the check of what it left if it
// may not have finished: the whole store, or none and room to try again.
absl::Status RestoreSpecimen(const std::string& root);
absl::Status CheckRestoredOrAbsent(const std::string& root, bool finished);

// Store::Open must give DATA_LOSS, say what to run, and change nothing.
absl::Status CheckRefused(const std::string& root);
// The same, of an Open that found `before` and gave `status`.
absl::Status CheckRefusal(const absl::Status& status, const Image& before,
                          const std::string& root);

}  // namespace stowtable::test
