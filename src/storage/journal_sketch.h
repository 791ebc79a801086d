// Which stretches of a journal may hold a key. A view of a store has to read
// each journal once, to check it. With this its first lookups need not read it
// again and sort it, which for a full journal takes a second.

#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "storage/journal.h"
#include "storage/journal_layers.h"

namespace stowtable {

class JournalSketch {
 public:
  explicit JournalSketch(const Position& sealed) : last_(sealed) {}

  // For each record in turn, and then Finish. After that it is thread-safe.
  void Add(const Record& record);
  void Finish();

  // The stretches with the last change to each of `keys` that has any. Unset
  // once all calls together have read half of the journal, as it is then
  // cheaper to sort the whole.
  StatusOr<std::optional<JournalLayers>> LayersFor(const StoredTable& table,
                                                   const Column& keys) const;

 private:
  struct Stretch {
    Position after;
    Position last;
    std::vector<uint64_t> filter;
  };

  Position last_;
  std::optional<Position> open_after_;  // of the stretch being added to
  std::vector<uint64_t> hashes_;
  size_t open_bytes_ = 0;
  std::vector<Stretch> stretches_;
  mutable std::atomic<size_t> stretches_read_ = 0;
};

}  // namespace stowtable
