// DenseTable::Find. One lookup is two cache misses, the second waiting for the
// first. So a batch goes through three stages, each of which prefetches for the
// next:
//
//   Start    tag the key          prefetch its bucket
//   Probe    match the tag        prefetch its row
//   Gather   copy the value out
//
// One loop runs all three, each some keys behind the one before. That keeps
// misses in flight throughout, which a loop for each stage would not. The few
// keys that are not settled by their bucket go round again with the next.

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>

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
      NoteUnknown(i);
    } else if (!slot.removed()) {
      if (table_.evictable_) slot.bucket->MarkRecent(slot.bit());
      const RowArray& rows = table_.rows_;
      answers_.Set(i, rows.Value(slot.row()), rows.Stamp(slot.row()));
    }
  }

  void FindAll() const {
    const RowArray& rows = table_.rows_;
    if (keys_.width() == sizeof(uint64_t) && answers_.fixed != nullptr &&
        answers_.stamps == nullptr) {
      switch (rows.stride() == rows.value_width() ? rows.stride() : 0) {
        case 4:
          return FindPlain<4>();
        case 8:
          return FindPlain<8>();
        case 32:
          return FindPlain<32>();
        case 64:
          return FindPlain<64>();
        case 128:
          return FindPlain<128>();
        case 256:
          return FindPlain<256>();
        default:
          break;
      }
    }
    const bool wants_rows = answers_.fixed != nullptr ||
                            answers_.strings != nullptr ||
                            answers_.stamps != nullptr || rows.holds_keys();
    // Past this the processor's own prefetcher takes over.
    const size_t bytes = wants_rows ? std::min<size_t>(rows.stride(), 1024) : 0;
    Run([this](size_t i) { return table_.Tag(keys_[i]); }, bytes,
        [&](size_t i, uint32_t row) {
          if (rows.holds_keys() && rows.Key(row) != keys_[i]) return FindOne(i);
          answers_.Set(i, wants_rows ? rows.Value(row) : "",
                       wants_rows ? rows.Stamp(row) : 0);
        });
  }

 private:
  static constexpr size_t kGroup = 1024;
  // How many keys one stage runs behind the one before; fewer for wide rows,
  // which are several misses each.
  static constexpr size_t kLag = 16;
  // In place of a row number.
  static constexpr uint32_t kNoEntry = UINT32_MAX;
  static constexpr uint32_t kGoesOn = UINT32_MAX - 1;  // in the next bucket
  static constexpr uint32_t kRemoved = UINT32_MAX - 2;
  static constexpr int kRounds = 8;

  struct Lookup {
    uint64_t tag;
    const Bucket* bucket;
    uint32_t key;
    uint32_t row;
  };

  void NoteUnknown(size_t i) const {
    if (unknown_ != nullptr) unknown_->push_back(static_cast<uint32_t>(i));
  }

  // Keys of one word, and rows that are a value and nothing else. A copy of
  // known size is a few moves instead of a call. What the stages read is
  // captured by value, or every store would make the compiler load it again.
  template <size_t kWidth>
  void FindPlain() const {
    const char* const rows = table_.rows_.At(0);
    Run(
        [keys = keys_.data(), seed = table_.seed_](size_t i) {
          return ShortTag<uint64_t>(keys + i * sizeof(uint64_t), seed);
        },
        std::integral_constant<size_t, kWidth>(),
        [rows, answers = answers_](size_t i, uint32_t row) {
          std::memcpy(answers.fixed + i * kWidth, rows + row * kWidth, kWidth);
          answers.found[i] = 1;
        });
  }

  template <typename TagOf, typename Size, typename Copy>
  void Run(TagOf tag_of, Size row_bytes, Copy copy) const {
    const ElasticIndex& index = table_.index_;
    std::array<Lookup, kGroup> lookups;
    for (size_t first = 0; first < keys_.size(); first += kGroup) {
      const auto at_home = [=, &index](size_t k, Lookup& lookup) {
        lookup.key = static_cast<uint32_t>(first + k);
        lookup.tag = tag_of(first + k);
        lookup.bucket = index.Home(lookup.tag);
      };
      const auto move_on = [&index](size_t /*k*/, Lookup& lookup) {
        lookup.bucket = index.For(lookup.tag).After(lookup.bucket);
      };
      size_t open = std::min(kGroup, keys_.size() - first);
      open = Round(lookups.data(), open, at_home, row_bytes, copy);
      for (int round = 1; round < kRounds && open > 0; ++round) {
        open = Round(lookups.data(), open, move_on, row_bytes, copy);
      }
      for (size_t k = 0; k < open; ++k) FindOne(lookups[k].key);
    }
  }

  // Prefetches `row_bytes` of each row. Moves the lookups that go on to the
  // front, and returns their number.
  template <typename Start, typename Size, typename Copy>
  size_t Round(Lookup* lookups, size_t count, Start start, Size row_bytes,
               Copy copy) const {
    const bool evictable = table_.evictable_;
    const char* const rows = table_.rows_.At(0);
    const size_t stride = table_.rows_.stride();
    const bool straddles = rows != nullptr && row_bytes != 0 &&
                           stride % 64 != 0 && !std::has_single_bit(stride);
    const size_t lag = std::min(row_bytes > 128 ? kLag / 2 : kLag, count);
    size_t open = 0;
    for (size_t k = 0; k < count + 2 * lag; ++k) {
      if (k < count) {
        start(k, lookups[k]);
        __builtin_prefetch(lookups[k].bucket);
      }
      // Subtracting wraps round, so each test covers both ends.
      if (k - lag < count) {
        // Not in a function: GCC drops calls of one that only prefetches.
        const char* row = rows + Probe(lookups[k - lag], evictable) * stride;
        for (size_t at = 0; rows != nullptr && at < row_bytes; at += 64) {
          __builtin_prefetch(row + at);
        }
        if (straddles) __builtin_prefetch(row + row_bytes - 1);
      }
      if (k - 2 * lag >= count) continue;
      const Lookup& lookup = lookups[k - 2 * lag];
      if (lookup.row < kRemoved) [[likely]] {
        copy(lookup.key, lookup.row);
      } else if (lookup.row == kGoesOn) {
        lookups[open++] = lookup;
      } else if (lookup.row == kRemoved) {
        FindOne(lookup.key);  // a long key may merely share the tag
      } else {
        answers_.found[lookup.key] = 0;
        NoteUnknown(lookup.key);
      }
    }
    return open;
  }

  // Returns the row to prefetch, which is 0 for want of one. It does not branch
  // on the bucket, which may not have arrived: a wrong guess would throw away
  // all the work done meanwhile.
  static uint32_t Probe(Lookup& lookup, bool evictable) {
    const Bucket& bucket = *lookup.bucket;
    const unsigned match = bucket.Match(lookup.tag);
    const unsigned live = match & ~unsigned{bucket.removed};
    const uint32_t hit = -uint32_t{live != 0};
    const uint32_t row = bucket.rows[std::countr_zero(live | 1U << 4)] & hit;
    if (evictable) bucket.MarkRecent(live);
    const unsigned goes_on =
        unsigned{match == 0} & unsigned{bucket.overflow != 0};
    lookup.row = row | ((kNoEntry - goes_on - 2 * unsigned{match != 0}) & ~hit);
    return row;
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
