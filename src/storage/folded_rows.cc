#include "storage/folded_rows.h"

#include <algorithm>
#include <vector>

#include "base/status.h"
#include "storage/keys.h"
#include "storage/range.h"

namespace stowtable {
namespace {

// Bounds the blocks that one MultiGet pins.
constexpr size_t kKeysPerMultiGet = 256;
constexpr size_t kScanStepBytes = size_t{1} << 20;
// Also bounds how long warming holds a table's lock.
constexpr size_t kScanStepRows = 16384;

absl::Status MalformedRow() { return DataLoss("a stored row is malformed"); }

}  // namespace

absl::Status FindFoldedRows(const StoredTable& table, const Instant& instant,
                            const Column& keys,
                            std::span<const uint32_t> positions,
                            absl::FunctionRef<void(size_t, const Row&)> found) {
  ASSIGN_OR_RETURN(const Database::Pass pass, table.family->database().Enter());
  std::vector<uint32_t> order(positions.begin(), positions.end());
  std::sort(order.begin(), order.end(),
            [&keys](uint32_t a, uint32_t b) { return keys[a] < keys[b]; });
  rocksdb::ReadOptions options;
  options.snapshot = instant.get();

  const size_t most = std::min(kKeysPerMultiGet, order.size());
  std::vector<std::string> names(most);
  std::vector<rocksdb::Slice> slices(most);
  std::vector<rocksdb::PinnableSlice> values(most);
  std::vector<rocksdb::Status> statuses(most);
  for (size_t first = 0; first < order.size(); first += most) {
    const size_t count = std::min(most, order.size() - first);
    for (size_t i = 0; i < count; ++i) {
      slices[i] = names[i].assign(kRowPrefix).append(keys[order[first + i]]);
      values[i].Reset();
    }
    pass->db().MultiGet(options, table.family->handle(), count, slices.data(),
                        values.data(), statuses.data(), /*sorted_input=*/true);
    for (size_t i = 0; i < count; ++i) {
      if (statuses[i].IsNotFound()) continue;
      RETURN_IF_ERROR(FromRocks(statuses[i]));
      Row row{.key = keys[order[first + i]]};
      if (!DecodeRow(FromRocks(values[i]), table.layout, row)) {
        return MalformedRow();
      }
      found(order[first + i], row);
    }
  }
  return absl::OkStatus();
}

absl::Status ReadFoldedRows(const StoredTable& table, const Instant& instant,
                            std::string& from, BatchBuffer& out) {
  ASSIGN_OR_RETURN(const auto range,
                   Range::Open(*table.family, instant, kRowPrefix, kPastRows));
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
  return absl::OkStatus();
}

}  // namespace stowtable
