#include "storage/folded_rows.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "base/status.h"
#include "storage/keys.h"
#include "storage/rocks/range.h"

namespace stowtable {
namespace {

// These bound the blocks and the values that one MultiGet pins.
constexpr size_t kRowsPerMultiGet = 256;
constexpr size_t kBytesPerMultiGet = size_t{1} << 20;
constexpr size_t kScanStepBytes = size_t{1} << 20;
// Also bounds how long warming holds a table's lock.
constexpr size_t kScanStepRows = 16384;

// A miss of one key then allocates nothing here.
template <typename T>
using OneOrMore = absl::InlinedVector<T, 1>;

Status MalformedRow() { return DataLoss("a stored row is malformed"); }

// One MultiGet. The keys at `positions` ascend.
Status FindSorted(const StoredTable& table, const RocksSnapshot& snapshot,
                  const Column& keys, std::span<const uint32_t> positions,
                  const Answers& answers,
                  absl::FunctionRef<void(const Row&)> found) {
  ASSIGN_OR_RETURN(const auto open, table.family->database().KeepOpen());
  rocksdb::ReadOptions options;
  options.snapshot = snapshot.get();
  const size_t count = positions.size();
  OneOrMore<std::string> names(count);
  OneOrMore<rocksdb::Slice> slices(count);
  OneOrMore<rocksdb::PinnableSlice> values(count);
  OneOrMore<rocksdb::Status> statuses(count);
  for (size_t i = 0; i < count; ++i) {
    slices[i] = names[i].assign(kRowPrefix).append(keys[positions[i]]);
  }
  if (count == 1) {
    // Cheaper than a MultiGet of one.
    statuses[0] = open->db().Get(options, table.family->handle(), slices[0],
                                 values.data());
  } else {
    open->db().MultiGet(options, table.family->handle(), count, slices.data(),
                        values.data(), statuses.data(), /*sorted_input=*/true);
  }
  for (size_t i = 0; i < count; ++i) {
    if (statuses[i].IsNotFound()) continue;
    RETURN_IF_ERROR(FromRocks(statuses[i]));
    Row row{.key = keys[positions[i]]};
    if (!DecodeRow(FromRocks(values[i]), table.layout, row)) {
      return MalformedRow();
    }
    answers.Set(positions[i], row.value, row.stamp);
    found(row);
  }
  return OkStatus();
}

}  // namespace

// Any string may be the longest, which only reading it shows. So those, whose
// width is the largest number, otherwise come one at a time.
size_t RowsPerLookup(const Layout& layout, bool keeps_strings) {
  if (keeps_strings) return kRowsPerMultiGet;
  static_assert(kVariableWidth > kBytesPerMultiGet);
  return std::clamp<size_t>(
      kBytesPerMultiGet / std::max<size_t>(layout.value_width, 1), 1,
      kRowsPerMultiGet);
}

Status FindFoldedRows(const StoredTable& table, const RocksSnapshot& snapshot,
                      const Column& keys, std::span<const uint32_t> positions,
                      const Answers& answers, Holding holding,
                      absl::FunctionRef<void(const Row&)> found) {
  OneOrMore<uint32_t> order(positions.begin(), positions.end());
  SortInterruptibly(
      order.begin(), order.end(),
      [&keys](uint32_t a, uint32_t b) { return keys[a] < keys[b]; }, holding);
  const size_t most = RowsPerLookup(table.layout, answers.strings != nullptr);
  std::span<const uint32_t> left = order;
  // Even with no keys, so that a closed store always says so.
  do {
    CheckInterrupt(holding);
    const size_t count = std::min(most, left.size());
    RETURN_IF_ERROR(
        FindSorted(table, snapshot, keys, left.first(count), answers, found));
    left = left.subspan(count);
  } while (!left.empty());
  return OkStatus();
}

Status ReadFoldedRows(const StoredTable& table, const RocksSnapshot& snapshot,
                      std::string& from, BatchBuffer& out) {
  ASSIGN_OR_RETURN(const auto range, KeyRange::Open(*table.family, snapshot,
                                                    kRowPrefix, kPastRows));
  rocksdb::Iterator& stored = range->iterator();
  const size_t key_width = table.layout.key_width;
  out.Clear();
  for (stored.Seek(std::string(kRowPrefix) + from);
       stored.Valid() && out.bytes() < kScanStepBytes &&
       out.size() < kScanStepRows;
       stored.Next()) {
    Row row{.key = FromRocks(stored.key()).substr(kRowPrefix.size())};
    if (!DecodeRow(FromRocks(stored.value()), table.layout, row) ||
        (key_width != kVariableWidth && key_width != row.key.size())) {
      return MalformedRow();
    }
    out.Add(row);
  }
  RETURN_IF_ERROR(FromRocks(stored.status()));
  if (out.size() > 0) {
    // The smallest key that is greater.
    from.assign(out.batch().keys[out.size() - 1]).push_back('\0');
  }
  return OkStatus();
}

}  // namespace stowtable
