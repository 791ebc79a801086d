#include "storage/runs/format1_rows.h"

#include <utility>
#include <vector>

#include "storage/keys.h"
#include "storage/rocks/range.h"

namespace stowtable {
namespace {

constexpr size_t kScanStepBytes = size_t{1} << 20;
constexpr size_t kScanStepRows = 16384;

// A stored row is a flags byte, its write time if the flag says so, and its
// value.
Status DecodeRow(std::string_view bytes, const Layout& layout, Row& row) {
  constexpr char kRowHasTime = 1;
  const auto fits = [](size_t width, std::string_view item) {
    return width == kVariableWidth || width == item.size();
  };
  const size_t header = layout.stamped ? 1 + sizeof row.stamp : 1;
  if (bytes.size() >= header &&
      bytes[0] == (layout.stamped ? kRowHasTime : 0)) {
    if (layout.stamped) row.stamp = Load<int64_t>(bytes.data() + 1);
    row.value = bytes.substr(header);
    if (fits(layout.key_width, row.key) && fits(layout.value_width, row.value))
      return OkStatus();
  }
  return DataLoss("a stored row is malformed");
}

class Format1Rows final : public Segment {
 public:
  using Segment::Segment;

  // It always waits, so its probes are all open.
  Status Find(std::span<Probe> probes, Search& search) const override {
    const size_t most = RowsPerLookup(home().layout());
    while (!probes.empty()) {
      const size_t count = std::min(most, probes.size());
      RETURN_IF_ERROR(FindTogether(probes.first(count), search));
      probes = probes.subspan(count);
    }
    return OkStatus();
  }

  BatchSourcePtr Scan(std::string from) const override {
    return SourceOf(
        [this, self = shared_from_this(), from = std::move(from),
         rows = BatchBuffer(home().layout())]() mutable -> StatusOr<Batch> {
          RETURN_IF_ERROR(ReadSome(from, rows));
          return rows.batch();
        });
  }

  // Nothing tells where their bytes lie.
  StatusOr<std::string> KeyAt(uint64_t /*offset*/) const override {
    return std::string();
  }

 private:
  Status FindTogether(std::span<Probe> probes, Search& search) const {
    const size_t count = probes.size();
    std::vector<std::string> names(count);
    std::vector<rocksdb::Slice> slices(count);
    std::vector<rocksdb::PinnableSlice> values(count);
    std::vector<rocksdb::Status> statuses(count);
    for (size_t i = 0; i < count; ++i)
      slices[i] = names[i].assign(kRowPrefix).append(probes[i].key);
    home().database().db().MultiGet(
        rocksdb::ReadOptions(), home().family().handle(), count, slices.data(),
        values.data(), statuses.data(), /*sorted_input=*/true);
    for (size_t i = 0; i < count; ++i) {
      probes[i].outcome = Probe::Outcome::kAbsent;
      if (statuses[i].IsNotFound()) continue;
      RETURN_IF_ERROR(FromRocks(statuses[i]));
      Row row{.key = probes[i].key};
      RETURN_IF_ERROR(DecodeRow(FromRocks(values[i]), home().layout(), row));
      probes[i].outcome = Probe::Outcome::kFound;
      search.found(probes[i].position, row);
    }
    return OkStatus();
  }

  // Replaces `out` with the next rows from the key `from` on, and moves `from`
  // past them.
  Status ReadSome(std::string& from, BatchBuffer& out) const {
    ASSIGN_OR_RETURN(const auto range, KeyRange::Open(home().family(), {},
                                                      kRowPrefix, kPastRows));
    rocksdb::Iterator& stored = range->iterator();
    out.Clear();
    for (stored.Seek(std::string(kRowPrefix) + from);
         stored.Valid() && out.bytes() < kScanStepBytes &&
         out.size() < kScanStepRows;
         stored.Next()) {
      Row row{.key = FromRocks(stored.key()).substr(kRowPrefix.size())};
      RETURN_IF_ERROR(
          DecodeRow(FromRocks(stored.value()), home().layout(), row));
      out.Add(row);
    }
    RETURN_IF_ERROR(FromRocks(stored.status()));
    // The smallest key that is greater.
    if (out.size() > 0) from.assign(LastKey(out.batch())).push_back('\0');
    return OkStatus();
  }
};

}  // namespace

SegmentPtr OpenFormat1Rows(const SegmentHomePtr& home, SegmentInfo info) {
  SegmentPtr segment = std::make_shared<Format1Rows>(home, std::move(info));
  home->Register(segment);
  return segment;
}

}  // namespace stowtable
