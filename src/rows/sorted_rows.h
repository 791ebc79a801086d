#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "rows/merge.h"

namespace stowtable {

// Which of the rows with one key to keep, by the order in which they came.
enum class Keep { kFirst, kLast };

// An index that gives the rows of unsorted batches in key order. Add them all,
// then Sort; after that it is immutable and may be shared between threads.
class SortedRows {
 public:
  // What each row and each batch costs here, beyond its bytes.
  static constexpr size_t kBytesPerRow = 16;
  static constexpr size_t kBytesPerBatch = 192;

  explicit SortedRows(const Layout& layout) : layout_(layout) {}

  // The rows are not copied, so their memory must outlive this index.
  void Add(const Batch& batch);
  // Leaves one row for each key. More may be added afterwards, and sorted with
  // all the earlier ones by another call.
  void Sort(Keep keep, const OnRepeat& on_repeat = nullptr);

  size_t size() const { return entries_.size(); }
  size_t bytes() const { return bytes_; }
  size_t rows_added() const { return rows_added_; }
  // Cheapest in ascending order, as it prefetches the rows that follow.
  Row operator[](size_t i) const;
  std::string_view Key(size_t i) const;
  // Which batch row i came from, counting from 0.
  size_t BatchOf(size_t i) const { return entries_[i].batch; }
  std::optional<Row> Find(std::string_view key) const;

  static BatchSourcePtr Read(std::shared_ptr<const SortedRows> rows);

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
  void SortEntries();

  Layout layout_;
  std::vector<Batch> batches_;
  std::vector<Entry> entries_;
  size_t rows_added_ = 0;
  size_t bytes_ = 0;
};

}  // namespace stowtable
