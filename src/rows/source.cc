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
        end + step <= keys.size() && KeyLess(keys[end + step - 1], *limit);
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

BatchSourcePtr LiveRows(BatchSourcePtr rows,
                        std::optional<int64_t> expected_rows,
                        std::string place) {
  return SourceOf([=, rows = WithoutRemovals(std::move(rows)),
                   seen = int64_t{0},
                   order = OrderCheck()]() mutable -> StatusOr<Batch> {
    ASSIGN_OR_RETURN(const Batch batch, rows->Next());
    const size_t ordered = order.CountOrdered(batch);
    seen += static_cast<int64_t>(ordered);
    if (ordered < batch.size()) {
      return DataLoss("{}: row {} is out of order", place, seen + 1);
    }
    if (!expected_rows) return batch;
    if (seen > *expected_rows) {
      return DataLoss("{}: found more than its {} rows", place, *expected_rows);
    }
    if (seen < *expected_rows && batch.size() == 0) {
      return DataLoss("{}: found {} of its {} rows", place, seen,
                      *expected_rows);
    }
    return batch;
  });
}

BatchSourcePtr SkipTo(BatchSourcePtr rows, std::string_view from) {
  if (from.empty()) return rows;
  return SourceOf(
      [rows = std::move(rows), from = std::string(from)]() -> StatusOr<Batch> {
        while (true) {
          ASSIGN_OR_RETURN(const Batch batch, rows->Next());
          if (batch.size() == 0 || !KeyLess(FirstKey(batch), from))
            return batch;
          BatchReader reader(batch);
          reader.TakeBefore(from);
          if (!reader.done()) return reader.TakeBefore(std::nullopt);
          CheckInterrupt();
        }
      });
}

BatchSourcePtr WithoutRemovals(BatchSourcePtr rows) {
  return SourceOf([rows = std::move(rows)]() -> StatusOr<Batch> {
    Batch batch;
    do {
      ASSIGN_OR_RETURN(batch, rows->Next());
    } while (batch.keys.empty() && !batch.removals.empty());
    batch.removals = {};
    return batch;
  });
}

std::string_view FirstKey(const Batch& batch) {
  return BatchReader(batch).row().key;
}

std::string_view LastKey(const Batch& batch) {
  const auto last = [](const Column& keys) {
    return keys.empty() ? std::string_view() : keys[keys.size() - 1];
  };
  return std::max(last(batch.keys), last(batch.removals));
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
  return Since(upsert, removal);
}

Batch BatchReader::TakeUpTo(size_t bytes, size_t rows) {
  const size_t upsert = upserts_;
  const size_t removal = removals_;
  const size_t stamp_bytes = batch_.stamps.empty() ? 0 : sizeof(int64_t);
  if (removal == batch_.removals.size() &&
      batch_.keys.width() != kVariableWidth &&
      batch_.values.width() != kVariableWidth) {
    const size_t each =
        batch_.keys.width() + batch_.values.width() + stamp_bytes;
    upserts_ =
        std::min(upsert + std::min(bytes / each, rows), batch_.keys.size());
    Choose();
    return Since(upsert, removal);
  }
  for (; !done() && rows > 0; Advance(), --rows) {
    const Row next = row();
    // With an offset, so that even empty strings take room.
    const size_t needed =
        next.key.size() + next.value.size() + stamp_bytes + sizeof(uint32_t);
    if (needed > bytes) break;
    bytes -= needed;
  }
  return Since(upsert, removal);
}

Batch BatchReader::Since(size_t upserts, size_t removals) const {
  const std::span<const int64_t> stamps = batch_.stamps;
  return {batch_.keys.Slice(upserts, upserts_),
          batch_.values.Slice(upserts, upserts_),
          stamps.empty() ? stamps : stamps.subspan(upserts, upserts_ - upserts),
          batch_.removals.Slice(removals, removals_)};
}

size_t OrderCheck::CountOrdered(const Batch& batch) {
  std::string_view last;
  if (last_key_) last = *last_key_;
  size_t count = 0;
  const auto take = [&](std::string_view key) {
    if (!KeyLess(last, key) && (count > 0 || last_key_)) return false;
    last = key;
    ++count;
    return true;
  };
  if (batch.removals.empty()) {
    while (count < batch.keys.size() && take(batch.keys[count])) {
    }
  } else {
    for (BatchReader in(batch); !in.done() && take(in.row().key);) in.Advance();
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
