#ifndef STOWTABLE_ROWS_SORTED_ROWS_H_
#define STOWTABLE_ROWS_SORTED_ROWS_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "rows/batch.h"
#include "rows/source.h"

namespace stowtable {

// The rows of many batches, held in memory and read in key order. Add them all,
// then Sort; after that it is immutable and may be shared between threads.
class SortedRows {
 public:
  // What each row and each batch costs here, beyond its bytes.
  static constexpr size_t kBytesPerRow = 16;
  static constexpr size_t kBytesPerBatch = 192;

  explicit SortedRows(const Layout& layout) : layout_(layout) {}

  // Takes `bytes`, which hold an encoded batch from `offset` on.
  absl::Status Add(std::string bytes, size_t offset = 0);
  // Rows with equal keys stay in the order in which they were added. More may
  // be added afterwards, and sorted with them by another call.
  void Sort();
  // After Sort: of rows with equal keys, forgets all but the last.
  void KeepLast();

  size_t size() const { return entries_.size(); }
  size_t bytes() const { return bytes_; }
  const std::vector<Batch>& batches() const { return batches_; }
  // Cheapest in ascending order, as it prefetches the rows that follow.
  Row operator[](size_t i) const;
  std::string_view Key(size_t i) const;
  // Which batch row i came from, counting from 0.
  size_t BatchOf(size_t i) const { return entries_[i].batch; }
  std::optional<Row> Find(std::string_view key) const;

  static RowSourcePtr Read(std::shared_ptr<const SortedRows> rows);

 private:
  struct Entry {
    // As a number, the head decides most comparisons.
    uint64_t prefix() const { return __builtin_bswap64(head); }

    uint64_t head;  // the key's first 8 bytes
    uint32_t batch;
    uint32_t index;
  };
  static_assert(sizeof(Entry) == kBytesPerRow);

  std::string_view KeyOf(const Entry& entry) const {
    return batches_[entry.batch][entry.index].key;
  }
  bool PrefixIsKey() const { return layout_.key_width <= sizeof(uint64_t); }
  void SortRange(Entry* first, Entry* last) const;

  Layout layout_;
  std::deque<std::string> encoded_;
  std::vector<Batch> batches_;
  std::vector<Entry> entries_;
  size_t rows_added_ = 0;
  size_t bytes_ = 0;
};

}  // namespace stowtable

#endif  // STOWTABLE_ROWS_SORTED_ROWS_H_
