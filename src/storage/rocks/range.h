#ifndef STOWTABLE_STORAGE_ROCKS_RANGE_H_
#define STOWTABLE_STORAGE_ROCKS_RANGE_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "storage/rocks/settings.h"

namespace stowtable {

// An iterator over the keys [begin, end) of a family, with the bounds that it
// points at and the Pass that it needs. Close waits for it, so never keep one
// across a return to the user.
class Range {
 public:
  static absl::StatusOr<std::unique_ptr<Range>> Open(
      const Family& family, const Instant& instant, std::string_view begin,
      std::string_view end, bool verify_checksums = true) {
    ASSIGN_OR_RETURN(Database::Pass pass, family.database().Enter());
    std::unique_ptr<Range> range(new Range(std::move(pass), begin, end));
    rocksdb::ReadOptions options;
    options.snapshot = instant.get();
    options.iterate_lower_bound = &range->lower_;
    options.iterate_upper_bound = &range->upper_;
    options.verify_checksums = verify_checksums;
    // A scan must not push out the blocks that misses need.
    options.fill_cache = false;
    range->iterator_.reset(
        range->pass_->db().NewIterator(options, family.handle()));
    return range;
  }

  // Damage only ends it early, so check its status() afterwards.
  rocksdb::Iterator& iterator() const { return *iterator_; }

 private:
  Range(Database::Pass pass, std::string_view begin, std::string_view end)
      : pass_(std::move(pass)), begin_(begin), end_(end) {}

  const Database::Pass pass_;
  const std::string begin_;
  const std::string end_;
  const rocksdb::Slice lower_ = begin_;
  const rocksdb::Slice upper_ = end_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

}  // namespace stowtable

#endif  // STOWTABLE_STORAGE_ROCKS_RANGE_H_
