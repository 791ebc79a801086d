#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "storage/rocks/database.h"
#include "storage/rocks/settings.h"

namespace stowtable {

// An iterator over the keys [begin, end) of a family, with the bounds that it
// points at and the OpenGuard that it needs. Close waits for it, so never keep
// one across a return to the user.
class KeyRange {
 public:
  static StatusOr<std::unique_ptr<KeyRange>> Open(const Family& family,
                                                  const RocksSnapshot& snapshot,
                                                  std::string_view begin,
                                                  std::string_view end) {
    ASSIGN_OR_RETURN(Database::OpenGuard open, family.database().KeepOpen());
    std::unique_ptr<KeyRange> range(new KeyRange(std::move(open), begin, end));
    rocksdb::ReadOptions options;
    options.snapshot = snapshot.get();
    options.iterate_lower_bound = &range->lower_;
    options.iterate_upper_bound = &range->upper_;
    // Even where we have a checksum of our own, since RocksDB may abort on a
    // damaged block that it has not checked.
    options.verify_checksums = true;
    // A scan must not push out the blocks that misses need.
    options.fill_cache = false;
    range->iterator_.reset(
        range->open_->db().NewIterator(options, family.handle()));
    return range;
  }

  // Damage only ends it early, so check its status() afterwards.
  rocksdb::Iterator& iterator() const { return *iterator_; }

 private:
  KeyRange(Database::OpenGuard open, std::string_view begin,
           std::string_view end)
      : open_(std::move(open)), begin_(begin), end_(end) {}

  const Database::OpenGuard open_;
  const std::string begin_;
  const std::string end_;
  const rocksdb::Slice lower_ = begin_;
  const rocksdb::Slice upper_ = end_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

// The value of one key, which is empty if the key is absent.
inline StatusOr<std::string> ReadValue(const Family& family,
                                       const RocksSnapshot& snapshot,
                                       std::string_view key) {
  ASSIGN_OR_RETURN(const auto open, family.database().KeepOpen());
  rocksdb::ReadOptions options;
  options.snapshot = snapshot.get();
  options.fill_cache = false;
  std::string value;
  const rocksdb::Status status =
      open->db().Get(options, family.handle(), key, &value);
  if (!status.ok() && !status.IsNotFound()) return FromRocks(status);
  return value;
}

}  // namespace stowtable
