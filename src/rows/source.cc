#include "rows/source.h"

namespace stowtable {
namespace {

// The first index from `end` on whose key is not below `limit`. The steps
// double and then halve, as most stretches are either very short or very long.
size_t EndOfStretch(const Column& keys, size_t end,
                    std::optional<std::string_view> limit) {
  if (!limit) return keys.size();
  const auto take = [&](size_t step) {
    const bool below =
        end + step <= keys.size() && keys[end + step - 1] < *limit;
    end += below ? step : 0;
    return below;
  };
  size_t step = 1;
  while (take(step)) step *= 2;
  while ((step /= 2) > 0) take(step);
  return end;
}

}  // namespace

Status ForEachBatch(BatchSource& source, Meter& meter,
                    absl::FunctionRef<Status(const Batch&)> visit) {
  while (true) {
    ASSIGN_OR_RETURN(const Batch batch, source.Next());
    if (batch.size() == 0) return OkStatus();
    RETURN_IF_ERROR(visit(batch));
    RETURN_IF_ERROR(meter.Advance(std::ssize(batch)));
  }
}

BatchSourcePtr LiveRows(BatchSourcePtr rows, int64_t expected_rows,
                        std::string place) {
  return SourceOf([=, rows = std::move(rows), seen = int64_t{0},
                   order = OrderCheck()]() mutable -> StatusOr<Batch> {
    Batch batch;
    do {
      ASSIGN_OR_RETURN(batch, rows->Next());
    } while (batch.keys.empty() && !batch.removals.empty());
    batch.removals = {};
    const size_t ordered = order.CountOrdered(batch);
    seen += static_cast<int64_t>(ordered);
    if (ordered < batch.size()) {
      return DataLoss("{}: row {} is out of order", place, seen + 1);
    }
    if (seen > expected_rows) {
      return DataLoss("{}: found more than its {} rows", place, expected_rows);
    }
    if (seen < expected_rows && batch.size() == 0) {
      return DataLoss("{}: found {} of its {} rows", place, seen,
                      expected_rows);
    }
    return batch;
  });
}

Status BatchReader::Refill(BatchSource& source) {
  if (!done()) return OkStatus();
  ASSIGN_OR_RETURN(const Batch batch, source.Next());
  *this = BatchReader(batch);
  return OkStatus();
}

Batch BatchReader::TakeBefore(std::optional<std::string_view> limit) {
  const size_t upsert = upserts_;
  const size_t removal = removals_;
  Advance();
  upserts_ = EndOfStretch(batch_.keys, upserts_, limit);
  removals_ = EndOfStretch(batch_.removals, removals_, limit);
  Choose();
  const std::span<const int64_t> stamps = batch_.stamps;
  return {batch_.keys.Slice(upsert, upserts_),
          batch_.values.Slice(upsert, upserts_),
          stamps.empty() ? stamps : stamps.subspan(upsert, upserts_ - upsert),
          batch_.removals.Slice(removal, removals_)};
}

size_t OrderCheck::CountOrdered(const Batch& batch) {
  std::string_view last;
  if (last_key_) last = *last_key_;
  size_t count = 0;
  for (BatchReader in(batch); !in.done(); in.Advance(), ++count) {
    const std::string_view key = in.row().key;
    if (key <= last && (count > 0 || last_key_)) break;
    last = key;
  }
  if (count > 0) last_key_ = last;
  return count;
}

int64_t TotalRows(const TableSources& tables) {
  int64_t rows = 0;
  for (const auto& table : tables) rows += table->state().rows;
  return rows;
}

Status ReadAll(const TableSource& table, Meter& meter) {
  ASSIGN_OR_RETURN(const BatchSourcePtr rows, table.Scan());
  return ForEachBatch(*rows, meter);
}

}  // namespace stowtable
