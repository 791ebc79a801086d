// The parts of one table of an open store. Thread-safe.

#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "absl/time/clock.h"
#include "engine/job_record.h"
#include "table/warmer.h"
#include "write/committer.h"

namespace stowtable::internal {

// How much work disk space is worth: little while a table is being written to,
// more once it is idle, and most when a user has asked for it.
enum class Thrift { kBusy, kIdle, kAsked };

// A journal shorter than this is quicker to replay than to fold.
inline constexpr uint64_t kWorthFoldingBytes = uint64_t{256} << 10;

struct OpenTable {
  // No user can name a table in this one.
  static constexpr auto kPrivateSpace = static_cast<Namespace>(255);

  OpenTable(TableName name, const StoredTablePtr& stored, CacheBudget& budget,
            Latencies& finds, Events& events)
      : key(std::move(name)),
        cached(stored, budget, finds),
        folds("a fold", events, public_name()),
        sweeps("a sweep", events, public_name()),
        compactions("a merge", events, public_name()) {
    writer.pace.Reset(HasExpiry(stored->options));
  }

  bool is_private() const { return key.space == kPrivateSpace; }
  const TableName* public_name() const { return is_private() ? nullptr : &key; }

  // An event about this table. `what` goes before its name.
  Event EventOf(Event::Kind kind, std::string_view what, uint64_t bytes,
                absl::Duration took) const {
    return {.kind = kind,
            .message = fmt::format("{} {}: {} bytes in {}", what,
                                   Describe(is_private() ? TableName() : key),
                                   bytes, Rounded(took)),
            .table = is_private() ? std::nullopt : std::optional(key),
            .duration = took,
            .bytes = bytes};
  }

  // Whether the table has been seen in this same state for a few seconds.
  bool IsIdle(const TableState& state) {
    const int64_t now = absl::GetCurrentTimeNanos();
    const uint64_t chain = state.position.chain ^ state.position.generation;
    if (seen_chain != chain) {
      seen_at_nanos = now;
      seen_chain = chain;
    }
    return absl::Nanoseconds(now - seen_at_nanos) > absl::Seconds(3);
  }

  const TableName key;  // its name, or one made up if it is private
  CachedTable cached;
  Warmer warmer{cached};
  TableWriter writer{cached};
  Position replayed;  // where it was when the store opened

  // The rest is what the background remembers between its rounds.
  JobRecord folds;
  JobRecord sweeps;
  JobRecord compactions;
  // The state in which IsIdle last saw the table, and since when.
  std::atomic<uint64_t> seen_chain = 0;
  std::atomic<int64_t> seen_at_nanos = 0;
  // Folds since the journal was last compacted, and what they trimmed.
  std::atomic<uint64_t> trims = 0;
  std::atomic<uint64_t> trimmed_bytes = 0;
  // The runs in which the Compactor last found nothing to merge, and how hard
  // it looked. Under its mutex.
  std::weak_ptr<const Runs> merged_runs;
  Thrift merged_with = Thrift::kBusy;
};
using OpenTablePtr = std::shared_ptr<OpenTable>;

// A table may be dropped under any job, which is no failure of the job's.
inline Status UnlessDropped(const Status& status) {
  return absl::IsNotFound(status) ? OkStatus() : status;
}

}  // namespace stowtable::internal
