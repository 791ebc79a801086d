// DenseTable::Find. One lookup is two cache misses, the second waiting for the
// first. A batch goes through in groups and in stages, each of which prefetches
// for the next, so that a group's misses are all in flight together:
//
//   Hash     tag each key                   prefetch its home bucket
//   Probe    match the tag                  prefetch its row, or the next
//   bucket Gather   copy the value out
//
// Probe does not branch on what it reads, since every wrong guess would throw
// away the loads in flight.

#include <algorithm>
#include <array>
#include <bit>

#include "dense/dense_table.h"

namespace stowtable {

class DenseTable::Finder {
 public:
  Finder(const DenseTable& table, const Column& keys, const Answers& answers,
         std::vector<uint32_t>* unknown)
      : table_(table), keys_(keys), answers_(answers), unknown_(unknown) {}

  void FindOne(size_t i) const {
    const Slot slot = table_.FindSlot(table_.Tag(keys_[i]), keys_[i]);
    answers_.found[i] = 0;
    if (!slot) {
      if (unknown_ != nullptr) unknown_->push_back(static_cast<uint32_t>(i));
    } else if (!slot.removed()) {
      if (table_.evictable_) slot.bucket->MarkRecent(slot.bit());
      const Rows& rows = table_.rows_;
      answers_.Set(i, rows.Value(slot.row()), rows.Time(slot.row()));
    }
  }

  void FindAll() const {
    Group group;
    for (size_t first = 0; first < keys_.size(); first += kGroup) {
      group.first = first;
      group.size = std::min(kGroup, keys_.size() - first);
      Hash(group);
      Probe(group);
      Gather(group);
    }
  }

 private:
  static constexpr size_t kGroup = 256;
  // In place of a row number.
  static constexpr uint32_t kNoEntry = UINT32_MAX;
  static constexpr uint32_t kUnsettled = UINT32_MAX - 1;  // left to FindOne
  static constexpr int kProbeRounds = 4;

  struct Group {
    size_t first;
    size_t size;
    std::array<uint64_t, kGroup> tags;
    std::array<const Bucket*, kGroup> buckets;
    std::array<uint32_t, kGroup> rows;
  };

  void Hash(Group& group) const {
    const auto run = [&](auto tag_of) {
      for (size_t i = 0; i < group.size; ++i) {
        const uint64_t tag = tag_of(group.first + i);
        group.tags[i] = tag;
        group.buckets[i] = table_.index_.Home(tag);
        __builtin_prefetch(group.buckets[i]);
      }
    };
    if (keys_.width() == sizeof(uint64_t)) {
      run([this](size_t i) {
        return table_.ShortTag<uint64_t>(keys_.data() + i * sizeof(uint64_t));
      });
    } else {
      run([this](size_t i) { return table_.Tag(keys_[i]); });
    }
  }

  void Probe(Group& group) const {
    const char* const rows = table_.rows_.At(0);
    const size_t stride = table_.rows_.stride();
    const size_t last_byte = std::clamp<size_t>(stride, 1, 128) - 1;
    const bool one_line = stride == 0 || 64 % stride == 0;
    const bool evictable = table_.evictable_;
    std::array<uint16_t, kGroup> open;  // keys that may lie further on
    size_t open_count = 0;

    const auto probe = [&](size_t i) {
      const Bucket& bucket = *group.buckets[i];
      const unsigned match = bucket.Match(group.tags[i]);
      const unsigned live = match & ~unsigned{bucket.removed};
      const uint32_t row = bucket.rows[std::countr_zero(live | 1U << 4)];
      const char* const address = rows + (row & -uint32_t{live != 0}) * stride;
      __builtin_prefetch(address);
      if (!one_line) __builtin_prefetch(address + last_byte);
      if (evictable) bucket.MarkRecent(live);
      const bool goes_on = (match == 0) & (bucket.overflow != 0);
      const uint32_t mark = kNoEntry - (goes_on | (match != 0));
      group.rows[i] = mark ^ ((mark ^ row) & -uint32_t{live != 0});
      open[open_count] = static_cast<uint16_t>(i);
      open_count += goes_on;
    };

    for (size_t i = 0; i < group.size; ++i) probe(i);
    for (int round = 1; round < kProbeRounds && open_count > 0; ++round) {
      const size_t count = std::exchange(open_count, 0);
      for (size_t k = 0; k < count; ++k) {
        const Bucket*& bucket = group.buckets[open[k]];
        bucket = table_.index_.After(bucket);
        __builtin_prefetch(bucket);
      }
      for (size_t k = 0; k < count; ++k) probe(open[k]);
    }
  }

  void Gather(const Group& group) const {
    const Rows& rows = table_.rows_;
    if (answers_.fixed != nullptr && answers_.times == nullptr) {
      // A copy of known size is a few moves instead of a call.
      switch (table_.layout_.value_width) {
        case 4:
          return GatherFixed<4>(group);
        case 8:
          return GatherFixed<8>(group);
        case 32:
          return GatherFixed<32>(group);
        case 64:
          return GatherFixed<64>(group);
        default:
          break;
      }
    }
    constexpr size_t kAhead = 8;
    const bool wide = rows.stride() > 128 && answers_.fixed != nullptr;
    GatherWith(group, [&](size_t i, uint32_t row) {
      // All the lines of a group of wide rows would not fit in the cache.
      const size_t ahead = i - group.first + kAhead;
      if (wide && ahead < group.size && group.rows[ahead] < kUnsettled) {
        const size_t bytes = std::min<size_t>(rows.stride(), 1024);
        for (size_t at = 128; at < bytes; at += 64) {
          __builtin_prefetch(rows.At(group.rows[ahead]) + at);
        }
      }
      answers_.Set(i, rows.Value(row), rows.Time(row));
    });
  }

  template <size_t kWidth>
  void GatherFixed(const Group& group) const {
    GatherWith(
        group, [rows = table_.rows_.At(0), stride = table_.rows_.stride(),
                answers = answers_](size_t i, uint32_t row) {
          std::memcpy(answers.fixed + i * kWidth, rows + row * stride, kWidth);
          answers.found[i] = 1;
        });
  }

  template <typename Copy>
  void GatherWith(const Group& group, Copy copy) const {
    const Rows& rows = table_.rows_;
    const bool holds_keys = rows.holds_keys();
    const size_t first = group.first;
    const size_t size = group.size;
    for (size_t i = first; i < first + size; ++i) {
      const uint32_t row = group.rows[i - first];
      if (row < kUnsettled && (!holds_keys || rows.Key(row) == keys_[i])) {
        copy(i, row);
      } else if (row == kNoEntry) {
        answers_.found[i] = 0;
        if (unknown_ != nullptr) unknown_->push_back(static_cast<uint32_t>(i));
      } else {
        FindOne(i);
      }
    }
  }

  const DenseTable& table_;
  const Column keys_;
  const Answers answers_;
  std::vector<uint32_t>* const unknown_;
};

void DenseTable::Find(const Column& keys, const Answers& answers,
                      std::vector<uint32_t>* unknown) const {
  const Finder finder(*this, keys, answers, unknown);
  if (keys.size() == 1) {
    finder.FindOne(0);
  } else {
    finder.FindAll();
  }
}

}  // namespace stowtable
