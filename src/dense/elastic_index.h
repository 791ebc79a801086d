// An index that changes size a little at a time. Tags lie in order of their
// homes, so they move to the new Index from the lowest up, and one number says
// where any tag is:
//
//   old   |  given back  |####### tags from the frontier on #######|
//   new   |### tags below it ###|          not yet touched               |
//
// So a lookup still reads one Index, and the two together take about as much
// memory as the larger.

#pragma once

#include <cstddef>
#include <cstdint>

#include "dense/index.h"

namespace stowtable {

class ElasticIndex {
 public:
  explicit ElasticIndex(size_t buckets) : old_(buckets) {}

  bool HasMoved(uint64_t tag) const { return tag < frontier_; }
  const Index& For(uint64_t tag) const { return HasMoved(tag) ? new_ : old_; }
  Index& For(uint64_t tag) { return HasMoved(tag) ? new_ : old_; }
  Bucket* Home(uint64_t tag) const { return For(tag).Home(tag); }

  bool moving() const { return new_.buckets() > 0; }
  // The only Index, or the one that tags are leaving.
  const Index& old() const { return old_; }
  // These two count a growth in full from its start.
  size_t buckets() const { return (moving() ? new_ : old_).buckets(); }
  size_t bytes() const;
  size_t buckets_to_move() const {
    return moving() ? old_.buckets() - moved_ : 0;
  }

  template <typename Visit>
  void ForEach(Visit visit) const {
    old_.ForEach(0, old_.buckets(), visit);
    new_.ForEach(0, new_.buckets(), visit);
  }

  // `to` is empty, and must have room for all the tags until the move ends.
  void BeginMove(Index to) noexcept;
  // Moves the tags of so many more homes. The last step returns the old Index,
  // to be freed outside any lock.
  Index Move(size_t buckets) noexcept;
  // Lookups may run beside these two. The first takes the page faults of the
  // next Move, and the second gives back the memory that Move has emptied.
  void PrepareToMove(size_t buckets) noexcept;
  void ReleaseMoved() noexcept;

 private:
  uint64_t frontier_ = 0;
  Index old_;
  Index new_;
  // In buckets of `old_`.
  size_t moved_ = 0;
  size_t released_ = 0;
};

}  // namespace stowtable
