#include "formats/row_sink.h"

#include <cmath>
#include <string>

#include "base/status.h"
#include "formats/element.h"

namespace stowtable::formats {
namespace {

// Small enough to stay in the processor's cache on the way to the loader.
constexpr size_t kSinkBatchBytes = size_t{512} << 10;
constexpr size_t kSinkBatchRows = 4096;

Elements RowOf(const Array& column, const Shape& shape, size_t row) {
  return Elements(column).Slice(row * ElementCount(shape), ElementCount(shape));
}

MutableElements RoomFor(Array& column, const Shape& shape, size_t row) {
  const size_t count = ElementCount(shape);
  if (column.size() < (row + 1) * count) column.Resize((row + 1) * count);
  return {column.dtype(), const_cast<void*>(RowOf(column, shape, row).data()),
          count};
}

// Flat files say only how many elements a row has; nested ones say more.
absl::Status CheckFit(std::string_view what, const Shape& found,
                      const Shape& wanted, bool reshape) {
  const bool flat = found.size() <= 1 || ElementCount(found) == 0;
  if (ElementCount(found) == ElementCount(wanted) &&
      (flat || reshape || found == wanted)) {
    return absl::OkStatus();
  }
  return Invalid("the {} have shape {}, but {} {}", what, ShapeText(found),
                 reshape ? "--value-shape is" : "the table's have",
                 ShapeText(wanted));
}

}  // namespace

RowSink::RowSink(const ImportOptions& options,
                 std::optional<TableOptions> merged, Destination& destination)
    : options_(options),
      merged_(std::move(merged)),
      destination_(destination),
      given_key_(options.key_dtype),
      given_value_(options.value_dtype) {
  if (merged_) {
    given_key_ = given_key_.value_or(merged_->key_dtype);
    given_value_ = given_value_.value_or(merged_->value_dtype);
  }
}

absl::StatusOr<TableOptions> RowSink::Settle(const TableOptions& found) const {
  TableOptions type = found;
  type.key_dtype = given_key_.value_or(widened_key_.value_or(found.key_dtype));
  type.value_dtype =
      given_value_.value_or(widened_value_.value_or(found.value_dtype));
  if (merged_) {
    type.key_shape = merged_->key_shape;
    type.value_shape = merged_->value_shape;
  }
  type.value_shape = options_.value_shape.value_or(type.value_shape);
  RETURN_IF_ERROR(CheckFit("keys", found.key_shape, type.key_shape, false));
  RETURN_IF_ERROR(CheckFit("values", found.value_shape, type.value_shape,
                           options_.value_shape.has_value()));
  return type;
}

absl::Status RowSink::Declare(const TableOptions& found) {
  if (!found_) {
    ASSIGN_OR_RETURN(type_, Settle(found));
    found_ = found;
    keys_ = Array(type_.key_dtype);
    values_ = Array(type_.value_dtype);
  }
  if (found.key_shape != found_->key_shape) {
    return Invalid("a key of shape {}, after keys of shape {}",
                   ShapeText(found.key_shape), ShapeText(found_->key_shape));
  }
  if (found.value_shape != found_->value_shape) {
    return Invalid("a value of shape {}, after values of shape {}",
                   ShapeText(found.value_shape),
                   ShapeText(found_->value_shape));
  }
  return absl::OkStatus();
}

absl::Status RowSink::DeclareExactly(const TableOptions& found) {
  RETURN_IF_ERROR(Declare(found));
  if (!given_key_ && found.key_dtype != type_.key_dtype) {
    return Invalid("{} keys, after {}; pass --key-dtype to convert",
                   DTypeName(found.key_dtype), DTypeName(type_.key_dtype));
  }
  if (given_value_ || found.value_dtype == type_.value_dtype) {
    return absl::OkStatus();
  }
  return Invalid("{} values, after {}; pass --value-dtype to convert",
                 DTypeName(found.value_dtype), DTypeName(type_.value_dtype));
}

MutableElements RowSink::key() {
  return RoomFor(keys_, type_.key_shape, places_.size());
}

MutableElements RowSink::value() {
  return RoomFor(values_, type_.value_shape, places_.size());
}

absl::Status RowSink::AddFrom(int64_t place) {
  const size_t row = places_.size();
  const size_t key_bytes = SizeInBytes(RowOf(keys_, type_.key_shape, row));
  if (key_bytes > kMaxKeyBytes) {
    return Invalid("the key is longer than the limit of {} bytes",
                   kMaxKeyBytes);
  }
  const Elements value = RowOf(values_, type_.value_shape, row);
  // Elements count too, since empty strings also take memory.
  batch_bytes_ += key_bytes + SizeInBytes(value) + value.size() +
                  ElementCount(type_.key_shape);
  places_.push_back(place);
  ++rows_;
  const bool full =
      batch_bytes_ >= kSinkBatchBytes || places_.size() == kSinkBatchRows;
  return full ? Flush() : absl::OkStatus();
}

absl::Status RowSink::Flush() {
  if (!std::exchange(begun_, true)) RETURN_IF_ERROR(destination_.Begin(type_));
  if (places_.empty()) return absl::OkStatus();
  keys_.Resize(places_.size() * ElementCount(type_.key_shape));
  values_.Resize(places_.size() * ElementCount(type_.value_shape));
  RETURN_IF_ERROR(destination_.Add(keys_, values_, places_));
  // Or each string would keep the room of the longest it ever held.
  if (keys_.dtype() == DType::kString) keys_.Resize(0);
  if (values_.dtype() == DType::kString) values_.Resize(0);
  places_.clear();
  batch_bytes_ = 0;
  return absl::OkStatus();
}

absl::Status RowSink::Restart() {
  found_.reset();
  begun_ = false;
  rows_ = 0;
  places_.clear();
  batch_bytes_ = 0;
  return absl::AbortedError("reading the files again");
}

absl::Status RowSink::WidenKeys(DType dtype) {
  widened_key_ = dtype;
  return Restart();
}

absl::Status RowSink::WidenValues(DType dtype) {
  widened_value_ = dtype;
  return Restart();
}

absl::Status RowSink::ParseValue(std::string_view text, MutableElements value,
                                 size_t i) {
  const bool guessed = !given_value_;
  if (guessed && value.dtype() == DType::kInt64 && !IsIntegerText(text)) {
    return WidenValues(DType::kFloat32);
  }
  RETURN_IF_ERROR(ParseElement(text, options_.allow_nan, value, i));
  if (guessed && value.dtype() == DType::kFloat32 && IsIntegerText(text)) {
    // An id or a time among fractions. Rounding those takes the user's word.
    const double stored = static_cast<const float*>(value.data())[i];
    if (std::abs(stored) >= 0x1p24 &&
        !text.ends_with(fmt::format("{:.0f}", std::abs(stored)))) {
      return Invalid(
          "{} would be rounded as float32; pass --value-dtype float64, or "
          "float32 to accept that",
          Quoted(text));
    }
  }
  return absl::OkStatus();
}

void RowSink::StartFile(size_t index) {
  first_place_ = static_cast<int64_t>(index) * kPlacesPerFile;
}

absl::Status RowSink::Finish() {
  if (!found_ && without_rows_) RETURN_IF_ERROR(Declare(*without_rows_));
  if (!found_) {
    // Most often the program before us in a pipeline has failed, so this must
    // not quietly empty a table.
    if (!given_value_) {
      return Invalid("no rows; pass --value-dtype to make an empty table");
    }
    TableOptions type =
        merged_.value_or(TableOptions{.key_dtype = DType::kString});
    type.value_shape = options_.value_shape.value_or(type.value_shape);
    RETURN_IF_ERROR(Declare(type));
  }
  return Flush();
}

}  // namespace stowtable::formats
