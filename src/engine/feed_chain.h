// The chain of a feed as its writer sees it, and which files to merge next. It
// does no I/O, and is for one thread at a time.
//
// A link has its place before it has its file. So deltas go on, and are merged,
// above a file that takes long to write; followers see them once it is there.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "snapshot/snapshot_writer.h"

namespace stowtable::internal {

struct FeedLink {
  std::shared_ptr<const snapshot::Parent> place;    // its id, name and tables
  uint64_t steps = 1;                               // merged into it
  std::optional<snapshot::SnapshotFile> file = {};  // unset until it is written
  bool is_being_merged = false;
  // Why the last merge that began with this link failed. Until the next try,
  // the links above it are merged without it.
  Status failure = {};
  absl::Time next_try = absl::InfinitePast();
};

// Links that are to become one.
struct FeedMerge {
  std::shared_ptr<const snapshot::Parent> parent;  // null for a full file
  std::vector<FeedLink> inputs;                    // oldest first
};

class FeedChain {
 public:
  const std::vector<FeedLink>& links() const { return links_; }
  // Null if there are no links.
  std::shared_ptr<const snapshot::Parent> top() const {
    return links_.empty() ? nullptr : links_.back().place;
  }
  // How many of the oldest links have their files, and so show to followers.
  size_t complete() const;

  void Append(FeedLink link) { links_.push_back(std::move(link)); }
  // False if the link has been cut off meanwhile.
  bool SetFile(const snapshot::Parent& place, snapshot::SnapshotFile file);
  // Removes the link, if it is there, and all that build on it. Returns them.
  std::vector<FeedLink> CutFrom(const snapshot::Parent& place);

  // Marks the links that are due to be merged, if any are.
  std::optional<FeedMerge> BeginMerge();
  // Puts `merged` in their place. False if they have been cut off.
  bool EndMerge(const FeedMerge& merge, FeedLink merged);
  void AbandonMerge(const FeedMerge& merge, const Status& failure,
                    absl::Time next_try);
  // Of any merge that has yet to succeed.
  Status failure() const;

 private:
  std::vector<FeedLink>::iterator Find(const snapshot::Parent& place);
  bool HoldsTooMuchDead(size_t count) const;

  std::vector<FeedLink> links_;  // oldest first
};

}  // namespace stowtable::internal
