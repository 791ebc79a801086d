#include "rows/sorted_rows.h"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "base/interrupt.h"
#include "base/status.h"

namespace stowtable {
namespace {

uint64_t KeyHead(std::string_view key) {
  uint64_t word = 0;
  if (key.size() >= sizeof word) {
    std::memcpy(&word, key.data(), sizeof word);
  } else {
    key.copy(reinterpret_cast<char*>(&word), key.size());
  }
  return word;
}

class SortedRowSource final : public RowSource {
 public:
  explicit SortedRowSource(std::shared_ptr<const SortedRows> rows)
      : rows_(std::move(rows)) {}

  absl::StatusOr<const Row*> Next() override {
    if (next_ == rows_->size()) return nullptr;
    row_ = (*rows_)[next_++];
    return &row_;
  }

 private:
  std::shared_ptr<const SortedRows> rows_;
  size_t next_ = 0;
  Row row_;
};

}  // namespace

absl::Status SortedRows::Add(std::string bytes, size_t offset) {
  const std::string_view kept = encoded_.emplace_back(std::move(bytes));
  ASSIGN_OR_RETURN(const Batch batch,
                   DecodeBatch(kept.substr(offset), layout_));
  batches_.push_back(batch);
  rows_added_ += batch.size();
  bytes_ += kept.size() + kBytesPerBatch + batch.size() * kBytesPerRow;
  return absl::OkStatus();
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
void SortedRows::Sort() {
  size_t steps = 0;
  const auto for_each_entry = [&](auto visit) {
    for (uint32_t b = 0; b < batches_.size(); ++b) {
      for (uint32_t i = 0; i < batches_[b].size(); ++i) {
        CheckInterruptAt(++steps);
        visit(Entry{KeyHead(batches_[b][i].key), b, i});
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

void SortedRows::KeepLast() {
  size_t kept = 0;
  for (size_t i = 0; i < entries_.size(); ++i) {
    CheckInterruptAt(i);
    const bool overwritten =
        i + 1 < entries_.size() &&
        entries_[i].prefix() == entries_[i + 1].prefix() &&
        (PrefixIsKey() || KeyOf(entries_[i]) == KeyOf(entries_[i + 1]));
    if (!overwritten) entries_[kept++] = entries_[i];
  }
  entries_.resize(kept);
}

Row SortedRows::operator[](size_t i) const {
  constexpr size_t kAhead = 16;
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
  const uint64_t prefix = Entry{KeyHead(key), 0, 0}.prefix();
  const auto at = std::partition_point(
      entries_.begin(), entries_.end(), [&](const Entry& entry) {
        return entry.prefix() != prefix ? entry.prefix() < prefix
                                        : KeyOf(entry) < key;
      });
  if (at == entries_.end() || KeyOf(*at) != key) return std::nullopt;
  return batches_[at->batch][at->index];
}

RowSourcePtr SortedRows::Read(std::shared_ptr<const SortedRows> rows) {
  return std::make_unique<SortedRowSource>(std::move(rows));
}

}  // namespace stowtable
