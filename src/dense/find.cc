// DenseTable::Find. One lookup is two cache misses, the second waiting for the
// first. So a group of keys goes through stages, a loop for each:
//
//   tag the keys      prefetch their buckets
//   match the tags    prefetch their rows
//   copy the values out
//
// The prefetches have loops to themselves. One that misses the TLB holds its
// place in the processor's window until the page walk ends, so the fewer other
// instructions lie between them, the more are under way at once. The few keys
// that are not settled by their bucket go round again with the next.

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "dense/dense_table.h"
#include "dense/widths.h"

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

  void FindAll() {
    for (size_t first = 0; first < keys_.size(); first += kGroup) {
      size_t open = std::min(kGroup, keys_.size() - first);
      table_.TagAll(keys_.Slice(first, first + open), tags_.data());
      for (size_t k = 0; k < open; ++k) {
        positions_[k] = static_cast<uint32_t>(first + k);
        buckets_[k] = table_.index_.Home(tags_[k]);
      }
      for (int round = 0; round < kRounds && open > 0; ++round) {
        for (size_t k = 0; k < open; ++k) Prefetch(buckets_[k]);
        const size_t others =
            table_.evictable_ ? Probe<true>(open) : Probe<false>(open);
        Gather(open - others);
        open = SettleOthers(others);
      }
      for (size_t k = 0; k < open; ++k) FindOne(positions_[k]);
    }
  }

 private:
  static constexpr size_t kGroup = 512;
  static constexpr int kRounds = 8;

  struct Hit {
    uint32_t position;
    uint32_t row;
  };

  void NoteUnknown(size_t i) const {
    if (unknown_ != nullptr) unknown_->push_back(static_cast<uint32_t>(i));
  }

  // Sorts the lookups into `hits_` and `others_`, and returns the number of the
  // second. It does not branch on a bucket, as keys may be absent at random.
  template <bool kMarksRecent>
  size_t Probe(size_t count) {
    size_t hits = 0;
    for (size_t k = 0; k < count; ++k) {
      if (k + kAskAgainAhead < count) Prefetch(buckets_[k + kAskAgainAhead]);
      const Bucket& bucket = *buckets_[k];
      const unsigned live = bucket.Match(tags_[k]) & ~unsigned{bucket.removed};
      if (kMarksRecent) bucket.MarkRecent(live);
      hits_[hits] = {positions_[k],
                     bucket.rows[std::countr_zero(live | 1U << 4)]};
      others_[k - hits] = static_cast<uint16_t>(k);
      hits += live != 0 ? 1 : 0;
    }
    return count - hits;
  }

  // Moves the lookups that go on to the front, and returns their number.
  size_t SettleOthers(size_t count) {
    size_t open = 0;
    for (size_t i = 0; i < count; ++i) {
      const size_t k = others_[i];
      const uint64_t tag = tags_[k];
      const Bucket* bucket = buckets_[k];
      if (bucket->removed != 0 && bucket->Match(tag) != 0) {
        FindOne(positions_[k]);  // a long key may merely share the tag
      } else if (bucket->overflow != 0) {
        tags_[open] = tag;
        positions_[open] = positions_[k];
        buckets_[open++] = table_.index_.For(tag).After(bucket);
      } else {
        answers_.found[positions_[k]] = 0;
        NoteUnknown(positions_[k]);
      }
    }
    return open;
  }

  void Gather(size_t count) const {
    const RowArray& rows = table_.rows_;
    const std::span hits(hits_.data(), count);
    const bool is_plain = !rows.holds_keys() && answers_.strings == nullptr &&
                          answers_.stamps == nullptr;
    if (is_plain && answers_.fixed == nullptr) {
      for (const Hit hit : hits) answers_.found[hit.position] = 1;
    } else if (is_plain) {
      // What the loop reads is captured by value, or every store would make the
      // compiler load it again.
      WithWidth(rows.value_width(), [&](auto width) {
        ForEachRow(hits, [width, answers = answers_](Hit hit, const char* row) {
          std::memcpy(answers.fixed + hit.position * width, row, width);
          answers.found[hit.position] = 1;
        });
      });
    } else {
      ForEachRow(hits, [&](Hit hit, const char* /*row*/) {
        if (rows.holds_keys() && rows.Key(hit.row) != keys_[hit.position])
          return FindOne(hit.position);
        answers_.Set(hit.position, rows.Value(hit.row), rows.Stamp(hit.row));
      });
    }
  }

  template <typename Visit>
  void ForEachRow(std::span<const Hit> hits, Visit visit) const {
    const char* const rows = table_.rows_.At(0);
    const size_t stride = table_.rows_.stride();
    const auto at = [=](Hit hit) { return rows + hit.row * stride; };
    // Past this the processor's own prefetcher takes over.
    const size_t last = std::clamp<size_t>(stride, 1, 1024) - 1;
    if (stride > 128 || 64 % (last + 1) == 0) {
      for (const Hit hit : hits) Prefetch(at(hit));
    } else {
      // Such a row may lie in three cache lines.
      for (const Hit hit : hits) {
        for (const size_t offset : {size_t{0}, last / 2, last})
          Prefetch(at(hit) + offset);
      }
    }
    if (stride <= 128) {
      for (size_t k = 0; k < hits.size(); ++k) {
        if (k + kAskAgainAhead < hits.size())
          Prefetch(at(hits[k + kAskAgainAhead]));
        visit(hits[k], at(hits[k]));
      }
      return;
    }
    // The pages are known by now, so the other lines are fetched on the way.
    const size_t ahead = std::min<size_t>(8, hits.size());
    for (size_t k = 0; k < hits.size() + ahead; ++k) {
      if (k < hits.size()) {
        const char* row = at(hits[k]);
        for (size_t i = 64; i < last; i += 64) __builtin_prefetch(row + i);
        __builtin_prefetch(row + last);
      }
      if (k >= ahead) visit(hits[k - ahead], at(hits[k - ahead]));
    }
  }

  const DenseTable& table_;
  const Column keys_;
  const Answers answers_;
  std::vector<uint32_t>* const unknown_;

  // The open lookups of a group. Each array is written before it is read.
  std::array<uint64_t, kGroup> tags_;
  std::array<const Bucket*, kGroup> buckets_;
  std::array<uint32_t, kGroup> positions_;
  std::array<Hit, kGroup> hits_;
  std::array<uint16_t, kGroup> others_;
};

void DenseTable::Find(const Column& keys, const Answers& answers,
                      std::vector<uint32_t>* unknown) const {
  Finder finder(*this, keys, answers, unknown);
  if (keys.size() == 1) {
    finder.FindOne(0);
  } else {
    finder.FindAll();
  }
}

}  // namespace stowtable
