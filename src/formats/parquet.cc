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

TableOptions TypeOfRows(const ParquetRows& rows, DType key_dtype) {
  return {.key_dtype = key_dtype,
          .value_dtype = rows.values.dtype,
          .key_shape = rows.keys.shape,
          .value_shape = rows.values.shape};
}

absl::Status AddParquetRow(const ParquetRows& rows, size_t row, RowSink& sink) {
  const MutableElements key = sink.key();
  const MutableElements value = sink.value();
  RETURN_IF_ERROR(ConvertKey(
      Elements(rows.keys.data).Slice(row * key.size(), key.size()), key));
  const Elements from =
      Elements(rows.values.data).Slice(row * value.size(), value.size());
  if (from.dtype() != DType::kString) return Convert(from, value);
  for (size_t i = 0; i < from.size(); ++i) {
    RETURN_IF_ERROR(sink.ParseValue(from.string(i), value, i));
  }
  return absl::OkStatus();
}

absl::Status AddParquetRows(const ParquetRows& rows, int64_t before,
                            RowSink& sink) {
  ASSIGN_OR_RETURN(const DType key_dtype,
                   KeyDTypeFor(rows.keys.dtype, sink.given_key_dtype()));
  if (rows.count == 0) {
    sink.DeclareIfNoRows(TypeOfRows(rows, key_dtype));
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(Blame(fmt::format("row {}", before + 1),
                        sink.DeclareExactly(TypeOfRows(rows, key_dtype))));
  if (rows.values.dtype == DType::kString &&
      IsComplex(sink.type().value_dtype)) {
    return Invalid("string values cannot become complex numbers");
  }
  for (int64_t i = 0; i < rows.count; ++i) {
    absl::Status status = AddParquetRow(rows, i, sink);
    if (status.ok()) status = sink.Add(before + i + 1);
    if (!status.ok())
      return Blame(fmt::format("row {}", before + i + 1), status);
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
  return plugin->Read(
      whole.file->fd(), job.options, [&](const ParquetRows& rows) {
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
