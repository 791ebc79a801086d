// DenseTable::Find. One lookup is two cache misses, the second waiting for the
// first. A batch goes through in groups and in stages, each of which prefetches
// for the next, so that a group's misses are all in flight together:
//
//   Hash     tag each key         prefetch its home bucket
//   Probe    match the tag        prefetch its row, or the next bucket
//   Gather   copy the value out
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
  static constexpr int kProbeRounds = 8;

  struct Group {
    size_t first;
    size_t size;
    std::array<uint64_t, kGroup> tags;
    std::array<const Bucket*, kGroup> buckets;
    std::array<uint32_t, kGroup> rows;
  };

  void Hash(Group& group) const {
    Bucket* const buckets = table_.index_.Home(0);
    const size_t bucket_count = table_.index_.buckets();
    const size_t size = group.size;
    const auto run = [&](auto tag_of) {
      for (size_t i = 0; i < size; ++i) {
        const uint64_t tag = tag_of(i);
        const Bucket* const home = buckets + Index::HomeOf(tag, bucket_count);
        __builtin_prefetch(home);
        group.tags[i] = tag;
        group.buckets[i] = home;
      }
    };
    if (keys_.width() == sizeof(uint64_t)) {
      run([keys = keys_[group.first].data(), seed = table_.seed_](size_t i) {
        return ShortTag<uint64_t>(keys + i * sizeof(uint64_t), seed);
      });
    } else {
      run([&](size_t i) { return table_.Tag(keys_[group.first + i]); });
    }
  }

  // The keys whose search goes on in the next bucket.
  struct Open {
    std::array<uint16_t, kGroup> keys;
    size_t size = 0;
  };

  void Probe(Group& group) const {
    Open open;
    ProbeRound(
        group, group.size, [](size_t k) { return k; }, open);
    for (int round = 1; round < kProbeRounds && open.size > 0; ++round) {
      for (size_t k = 0; k < open.size; ++k) {
        const Bucket*& bucket = group.buckets[open.keys[k]];
        bucket = table_.index_.After(bucket);
        __builtin_prefetch(bucket);
      }
      ProbeRound(
          group, open.size, [&open](size_t k) { return open.keys[k]; }, open);
    }
  }

  // All that the loop reads is copied into locals first, or every store would
  // make the compiler load it again.
  template <typename KeyAt>
  void ProbeRound(Group& group, size_t count, KeyAt key_at, Open& open) const {
    const char* const rows = table_.rows_.At(0);
    const size_t stride = table_.rows_.stride();
    const size_t last_byte = std::clamp<size_t>(stride, 1, 128) - 1;
    const bool one_line = stride == 0 || 64 % stride == 0;
    const bool evictable = table_.evictable_;
    size_t still_open = 0;
    for (size_t k = 0; k < count; ++k) {
      const size_t i = key_at(k);
      const Bucket& bucket = *group.buckets[i];
      const unsigned match = bucket.Match(group.tags[i]);
      const unsigned live = match & ~unsigned{bucket.removed};
      const uint32_t hit = -uint32_t{live != 0};
      const uint32_t row = bucket.rows[std::countr_zero(live | 1U << 4)] & hit;
      __builtin_prefetch(rows + row * stride);
      if (!one_line) __builtin_prefetch(rows + row * stride + last_byte);
      if (evictable) bucket.MarkRecent(live);
      const unsigned goes_on =
          unsigned{match == 0} & unsigned{bucket.overflow != 0};
      const uint32_t mark = kNoEntry - (goes_on | unsigned{match != 0});
      group.rows[i] = row | (mark & ~hit);
      open.keys[still_open] = static_cast<uint16_t>(i);
      still_open += goes_on;
    }
    open.size = still_open;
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

  // Hits and the rest are told apart without a branch, and each get a loop.
  template <typename Copy>
  void GatherWith(const Group& group, Copy copy) const {
    std::array<uint16_t, kGroup> hits;
    std::array<uint16_t, kGroup> others;
    const size_t first = group.first;
    const size_t size = group.size;
    size_t hit_count = 0;
    for (size_t i = 0; i < size; ++i) {
      hits[hit_count] = others[i - hit_count] = static_cast<uint16_t>(i);
      hit_count += static_cast<size_t>(group.rows[i] < kUnsettled);
    }
    const bool holds_keys = table_.rows_.holds_keys();
    for (size_t k = 0; k < hit_count; ++k) {
      const size_t i = first + hits[k];
      const uint32_t row = group.rows[hits[k]];
      if (!holds_keys || table_.rows_.Key(row) == keys_[i]) {
        copy(i, row);
      } else {
        FindOne(i);
      }
    }
    for (size_t k = 0; k < size - hit_count; ++k) {
      const size_t i = first + others[k];
      if (group.rows[others[k]] == kUnsettled) {
        FindOne(i);
        continue;
      }
      answers_.found[i] = 0;
      if (unknown_ != nullptr) unknown_->push_back(static_cast<uint32_t>(i));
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
