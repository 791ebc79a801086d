#include "formats/parquet.h"

#include <atomic>

#include "base/meter.h"
#include "base/status.h"
#include "formats/bytes/impostors.h"
#include "formats/cell.h"
#include "formats/element.h"
#include "formats/escape.h"
#include "formats/readers.h"
#include "formats/writers.h"

namespace stowtable::formats {
namespace {

std::atomic<const ParquetPlugin*> parquet_plugin = nullptr;

absl::StatusOr<const ParquetPlugin*> FindParquetPlugin() {
  if (const ParquetPlugin* plugin = parquet_plugin) return plugin;
  return absl::UnimplementedError(
      "Parquet needs pyarrow, which this build lacks; the command that comes "
      "with the Python package has it: in stowtable's source, run pip install "
      "'.[arrow]'");
}

// Where numbers are asked for, a string may hold a whole vector of them.
absl::Status AddPrintedVector(std::string_view text, TableOptions type,
                              RowSink& sink) {
  PrintedVector vector;
  RETURN_IF_ERROR(vector.Parse(text));
  type.value_shape = vector.shape;
  RETURN_IF_ERROR(sink.DeclareExactly(type));
  for (size_t i = 0; i < vector.numbers.size(); ++i) {
    RETURN_IF_ERROR(sink.ParseValue(vector.numbers[i], sink.value(), i));
  }
  return absl::OkStatus();
}

absl::Status FillParquetRow(const ParquetRows& rows, const TableOptions& type,
                            size_t row, RowSink& sink) {
  const size_t width = ElementCount(type.value_shape);
  const Elements from = Elements(rows.values.data).Slice(row * width, width);
  const bool strings = from.dtype() == DType::kString;
  const DType wanted = sink.given_value_dtype().value_or(from.dtype());
  if (strings && IsComplex(wanted)) {
    return Invalid("string values cannot become complex numbers");
  }
  if (strings && wanted != DType::kString && type.value_shape.empty()) {
    RETURN_IF_ERROR(AddPrintedVector(from.string(0), type, sink));
  } else {
    if (row == 0) RETURN_IF_ERROR(sink.DeclareExactly(type));
    if (!strings) RETURN_IF_ERROR(Convert(from, sink.value()));
    for (size_t i = 0; strings && i < width; ++i) {
      RETURN_IF_ERROR(sink.ParseValue(from.string(i), sink.value(), i));
    }
  }
  const MutableElements key = sink.key();
  return ConvertKey(
      Elements(rows.keys.data).Slice(row * key.size(), key.size()), key);
}

absl::Status AddParquetRows(const ParquetRows& rows, int64_t before,
                            RowSink& sink) {
  ASSIGN_OR_RETURN(const DType key_dtype,
                   KeyDTypeFor(rows.keys.dtype, sink.given_key_dtype()));
  const TableOptions type{.key_dtype = key_dtype,
                          .value_dtype = rows.values.dtype,
                          .key_shape = rows.keys.shape,
                          .value_shape = rows.values.shape};
  if (rows.count == 0) sink.DeclareIfNoRows(type);
  for (int64_t i = 0; i < rows.count; ++i) {
    const int64_t row = before + i + 1;
    absl::Status status = FillParquetRow(rows, type, i, sink);
    if (status.ok()) status = sink.Add(row);
    if (!status.ok()) return Blame(fmt::format("row {}", row), status);
  }
  return absl::OkStatus();
}

absl::Status CheckUtf8(Elements strings) {
  for (size_t i = 0; strings.dtype() == DType::kString && i < strings.size();
       ++i) {
    if (IsUtf8(strings.string(i))) continue;
    return Invalid("{} is not UTF-8; jsonl holds any table",
                   Quoted(strings.string(i)));
  }
  return absl::OkStatus();
}

}  // namespace

void SetParquetPlugin(const ParquetPlugin* plugin) { parquet_plugin = plugin; }

absl::Status ReadParquet(Reading& job) {
  ASSIGN_OR_RETURN(const std::string_view start, job.input.Peek(4));
  if (start != "PAR1") {
    RETURN_IF_ERROR(RefuseImpostor(job.input));
    return Invalid("the file does not begin as a Parquet file does");
  }
  ASSIGN_OR_RETURN(const ParquetPlugin* plugin, FindParquetPlugin());
  ASSIGN_OR_RETURN(const Stretch whole, job.input.TakeStretch(UINT64_MAX));
  // A copy was counted as it was made.
  const uint64_t uncounted = job.input.is_plain_file() ? whole.size : 0;
  int64_t done = 0;
  uint64_t decoded = 0;
  return plugin->Read(
      whole.file->fd(), job.options, [&](const ParquetRows& rows) {
        decoded += SizeInBytes(rows.keys.data) + SizeInBytes(rows.values.data);
        RETURN_IF_ERROR(CheckExpansion(decoded, whole.size));
        RETURN_IF_ERROR(AddParquetRows(rows, done, job.sink));
        done += rows.count;
        const double share = static_cast<double>(rows.count) /
                             static_cast<double>(std::max(
                                 {rows.count_in_file, done, int64_t{1}}));
        return job.input.source()->Report(
            static_cast<size_t>(share * static_cast<double>(uncounted)));
      });
}

absl::Status WriteParquet(Writing& job) {
  ASSIGN_OR_RETURN(const ParquetPlugin* plugin, FindParquetPlugin());
  Meter meter(job.options.progress, job.cursor.rows());
  const auto next = [&](Array& keys, Array& values) -> absl::StatusOr<size_t> {
    ASSIGN_OR_RETURN(const size_t count, job.cursor.Next(keys, values));
    RETURN_IF_ERROR(meter.Advance(static_cast<int64_t>(count)));
    RETURN_IF_ERROR(CheckUtf8(keys));
    RETURN_IF_ERROR(CheckUtf8(values));
    if (values.dtype() == DType::kBFloat16) {
      Array floats(DType::kFloat32, values.size());
      RETURN_IF_ERROR(Convert(values, floats));
      values = std::move(floats);
    }
    return count;
  };
  return plugin->Write(job.table, next, [&job](std::string_view bytes) {
    return job.output.Write(bytes);
  });
}

}  // namespace stowtable::formats
