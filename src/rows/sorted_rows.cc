#include "rows/sorted_rows.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/bytes.h"
#include "base/interrupt.h"
#include "base/mapping.h"

namespace stowtable {

void SortedRows::Add(const Batch& batch) {
  batches_.push_back(batch);
  rows_added_ += batch.size();
  bytes_ += batch.bytes() + kBytesPerBatch + batch.size() * kBytesPerRow;
}

void SortedRows::SortRange(Entry* first, Entry* last) const {
  SortInterruptibly(first, last, [this](const Entry& a, const Entry& b) {
    if (a.prefix() != b.prefix()) return a.prefix() < b.prefix();
    if (!PrefixIsKey()) {
      if (const int order = KeyOf(a).compare(KeyOf(b))) return order < 0;
    }
    return std::tie(a.batch, a.index) < std::tie(b.batch, b.index);
  });
}

// A counting sort on the highest bits in which prefixes differ leaves ranges so
// short that sorting them mispredicts few branches and misses no cache.
void SortedRows::SortEntries() {
  size_t steps = 0;
  const auto for_each_entry = [&](auto visit) {
    for (uint32_t b = 0; b < batches_.size(); ++b) {
      for (uint32_t i = 0; i < batches_[b].size(); ++i) {
        CheckInterruptAt(++steps);
        visit(Entry{LoadHead(batches_[b][i].key), b, i});
      }
    }
  };
  uint64_t low = UINT64_MAX;
  uint64_t high = 0;
  for_each_entry([&](const Entry& entry) {
    low = std::min(low, entry.prefix());
    high = std::max(high, entry.prefix());
  });
  const auto bit_width = [](uint64_t n) { return 64 - std::countl_zero(n); };
  const int bits = std::clamp(bit_width(rows_added_) - 3, 1, 18);
  const int shift = std::max(bit_width(high - low) - bits, 0);

  std::vector<size_t> ends((size_t{1} << bits) + 1);
  for_each_entry([&](const Entry& entry) {
    ++ends[((entry.prefix() - low) >> shift) + 1];
  });
  for (size_t i = 1; i < ends.size(); ++i) ends[i] += ends[i - 1];
  entries_.reserve(rows_added_);
  AdviseHugePages(entries_.data(), rows_added_ * sizeof(Entry));
  entries_.resize(rows_added_);
  for_each_entry([&](const Entry& entry) {
    entries_[ends[(entry.prefix() - low) >> shift]++] = entry;
  });
  size_t begin = 0;
  for (const size_t end : ends) {
    if (end - begin > 256 || ++steps % 256 == 0) CheckInterrupt();
    SortRange(entries_.data() + std::exchange(begin, end),
              entries_.data() + end);
  }
}

void SortedRows::Sort(Keep keep, const OnRepeat& on_repeat) {
  SortEntries();
  size_t kept = 0;
  for (size_t i = 0; i < entries_.size(); ++i) {
    CheckInterruptAt(i);
    if (kept == 0 || entries_[kept - 1].head != entries_[i].head ||
        (!PrefixIsKey() && Key(kept - 1) != Key(i))) {
      entries_[kept++] = entries_[i];
      continue;
    }
    if (keep == Keep::kLast) std::swap(entries_[kept - 1], entries_[i]);
    if (on_repeat) on_repeat((*this)[kept - 1], (*this)[i]);
  }
  entries_.resize(kept);
}

Row SortedRows::operator[](size_t i) const {
  constexpr size_t kAhead = 24;
  if (i + kAhead < entries_.size()) {
    const Entry& later = entries_[i + kAhead];
    const Row row = batches_[later.batch][later.index];
    if (!PrefixIsKey()) __builtin_prefetch(row.key.data());
    __builtin_prefetch(row.value.data());
    __builtin_prefetch(row.value.data() + row.value.size());
  }
  Row row = batches_[entries_[i].batch][entries_[i].index];
  if (PrefixIsKey()) row.key = Key(i);
  return row;
}

// A short key is whole in its entry, which saves a cache miss.
std::string_view SortedRows::Key(size_t i) const {
  if (!PrefixIsKey()) return KeyOf(entries_[i]);
  return {reinterpret_cast<const char*>(&entries_[i].head), layout_.key_width};
}

std::optional<Row> SortedRows::Find(std::string_view key) const {
  const uint64_t prefix = Entry{LoadHead(key), 0, 0}.prefix();
  const auto at = std::partition_point(
      entries_.begin(), entries_.end(), [&](const Entry& entry) {
        return entry.prefix() != prefix ? entry.prefix() < prefix
                                        : KeyOf(entry) < key;
      });
  if (at == entries_.end() || KeyOf(*at) != key) return std::nullopt;
  return batches_[at->batch][at->index];
}

BatchSourcePtr SortedRows::Read(std::shared_ptr<const SortedRows> rows) {
  return GatherRows(
      rows->layout_, rows->size(),
      [rows](size_t i, BatchBuffer& out) { out.Add((*rows)[i]); });
}

}  // namespace stowtable
