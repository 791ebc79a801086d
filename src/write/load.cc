#include "write/load.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/cord.h"
#include "base/status.h"

namespace stowtable::internal {

constexpr size_t kLargeLoadBytes = size_t{32} << 20;
constexpr size_t kLoadSliceRows = 1024;
// Once a repeat is found, how many more keys to read for an earlier one.
constexpr size_t kKeysReadAfterRepeat = 1 << 20;

LoadedRows::LoadedRows(const TableOptions& table, const LoadOptions& options,
                       size_t memory_bytes, std::string scratch_folder)
    : options_(options),
      codec_(table),
      key_elements_(ElementCount(table.key_shape)),
      ids_(table, 0),
      sorter_({{codec_.layout().key_width, codec_.layout().value_width, true},
               memory_bytes,
               std::move(scratch_folder),
               options.on_duplicate == OnDuplicate::kLast ? Keep::kLast
                                                          : Keep::kFirst,
               options.on_duplicate == OnDuplicate::kError
                   ? std::bind_front(&LoadedRows::NoteRepeat, this)
                   : OnRepeat()}) {}

std::string LoadedRows::NamePlace(int64_t place) const {
  return options_.name_place ? options_.name_place(place)
                             : fmt::format("{} {}", options_.place_name, place);
}

void LoadedRows::NoteRepeat(const Row& first, const Row& later) {
  if (!repeat_.ok() && later.stamp >= repeat_place_) return;
  repeat_place_ = later.stamp;
  repeat_ = Invalid("{}: the key {} repeats {}", NamePlace(later.stamp),
                    codec_.DescribeKey(later.key), NamePlace(first.stamp));
  repeat_.SetPayload(kRepeatedKeyPayload, absl::Cord());
}

Status LoadedRows::Add(Elements keys, Elements values,
                       std::span<const int64_t> places) {
  ASSIGN_OR_RETURN(const size_t rows, codec_.CountRows(keys, values));
  if (!places.empty() && places.size() != rows) {
    return Invalid("{} rows came with {} places", rows, places.size());
  }
  const size_t k = key_elements_;
  const size_t v = codec_.value_elements();
  // In slices, so that the limit on a batch does not apply.
  const size_t step =
      codec_.layout().value_width == kVariableWidth ? 1 : kLoadSliceRows;
  Encoded encoded_keys;
  Encoded encoded_values;
  for (size_t first = 0; first < rows; first += step) {
    const size_t count = std::min(step, rows - first);
    const auto place = [&](size_t i) {
      return places.empty() ? added_ + 1 : places[first + i];
    };
    Status status =
        codec_.EncodeKeys(keys.Slice(first * k, count * k), encoded_keys);
    status.Update(codec_.EncodeValues(values.Slice(first * v, count * v), count,
                                      encoded_values));
    if (!status.ok()) return At("from " + NamePlace(place(0)), status);
    for (size_t i = 0; i < count && repeat_.ok(); ++i, ++added_) {
      const Row row{encoded_keys.column()[i], encoded_values.column()[i],
                    place(i)};
      added_bytes_ += row.key.size() + row.value.size();
      RETURN_IF_ERROR(sorter_.Add(row));
    }
    RETURN_IF_ERROR(repeat_);
  }
  return OkStatus();
}

bool LoadedRows::IsSmall() const {
  return !sorter_.spilled() && added_bytes_ < kLargeLoadBytes;
}

BatchSourcePtr LoadedRows::Finish(int64_t now_micros) {
  return SourceOf(
      [this, now_micros, sorted = sorter_.Finish(),
       times = std::vector<int64_t>()]() mutable -> StatusOr<Batch> {
        ASSIGN_OR_RETURN(Batch rows, sorted->Next());
        for (size_t read = 0; !repeat_.ok(); read += rows.size()) {
          if (rows.size() == 0 || read >= kKeysReadAfterRepeat) return repeat_;
          CheckInterrupt();
          ASSIGN_OR_RETURN(rows, sorted->Next());
        }
        distinct_ += std::ssize(rows);
        ids_.Note(rows.values);
        times.resize(rows.size(), now_micros);
        rows.stamps = times;
        return rows;
      });
}

}  // namespace stowtable::internal
