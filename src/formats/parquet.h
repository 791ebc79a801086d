// Parquet is read and written by pyarrow, which the Python package plugs in
// here. Types, keys, repeats and messages then go by every format's rules.

#pragma once

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "stowtable/formats.h"

namespace stowtable::formats {

// One column of some rows. `data` may be of a wider dtype than `dtype`.
struct ParquetColumn {
  DType dtype{};
  Shape shape;
  Array data;
};

struct ParquetRows {
  ParquetColumn keys;
  ParquetColumn values;
  int64_t count = 0;
  int64_t count_in_file = 0;
};

// Any thread may call it. A fault of the file is INVALID_ARGUMENT.
class ParquetPlugin {
 public:
  using Add = absl::FunctionRef<absl::Status(const ParquetRows&)>;
  // Fills in the next keys and values, and returns how many rows, or 0.
  using Next = absl::FunctionRef<absl::StatusOr<size_t>(Array&, Array&)>;
  using Emit = absl::FunctionRef<absl::Status(std::string_view bytes)>;

  virtual ~ParquetPlugin() = default;
  // Calls `add` at least once, if only with no rows.
  virtual absl::Status Read(int descriptor, const ImportOptions& options,
                            Add add) const = 0;
  // bfloat16 values come as float32.
  virtual absl::Status Write(const TableOptions& table, Next next,
                             Emit emit) const = 0;
};

// `plugin` must last as long as the process.
void SetParquetPlugin(const ParquetPlugin* plugin);

}  // namespace stowtable::formats
