// Python values to and from the library's. Options arrive as dicts, and reports
// leave as dicts. Numbers travel as buffers, so NumPy is no build dependency.
// Everything here needs the GIL.

#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stowtable/store.h"

namespace stowtable::python {

namespace nb = nanobind;

// Bytes, or a str in UTF-8 with its escaped bytes restored.
std::string TextOf(nb::handle text);
int64_t IntOf(nb::handle number);
double FloatOf(nb::handle number);
bool BoolOf(nb::handle value);
DType DTypeOf(nb::handle name);
Shape ShapeOf(nb::handle sizes);
// From seconds.
absl::Duration DurationOf(nb::handle seconds);
// From (the timeout in seconds, the durability or None).
WriteOptions WriteOptionsOf(nb::handle write);
// From (container, name, is a sparse map).
TableName NameOf(nb::handle name);
std::map<std::string, std::string> AttributesOf(nb::handle attributes);
TableOptions TableOptionsOf(nb::handle fields);

template <typename Enum>
Enum EnumOf(nb::handle number) {
  return static_cast<Enum>(IntOf(number));
}
template <typename T>
std::vector<T> VectorOf(nb::handle items, T (*convert)(nb::handle)) {
  std::vector<T> out;
  for (const nb::handle item : items) out.push_back(convert(item));
  return out;
}
template <typename T>
std::optional<T> OptionalOf(nb::handle item, T (*convert)(nb::handle)) {
  if (item.is_none()) return std::nullopt;
  return convert(item);
}

// A str, in which bytes that are not UTF-8 are escaped as surrogates.
nb::object ToPython(std::string_view text);
nb::object ToPython(DType dtype);
// Seconds, since the epoch for a time, or None if infinite.
nb::object ToPython(absl::Time time);
nb::object ToPython(absl::Duration duration);
// The message, or None.
nb::object ToPython(const absl::Status& status);
nb::object ToPython(const Shape& shape);
nb::object ToPython(const TableName& name);
nb::object ToPython(const TableOptions& options);
nb::object ToPython(const TableInfo& info);
nb::object ToPython(const SnapshotInfo& info);
nb::object ToPython(const Event& event);
nb::object ToPython(const LatencyHistogram& histogram);
nb::object ToPython(const TableStats& stats);
nb::object ToPython(const StoreStats& stats);
nb::object ToPython(const RecoveredTable& table);
nb::object ToPython(const RecoveryReport& report);
nb::object ToPython(const TableDiff& diff);
// A bytearray of numbers, or a list of bytes or str.
nb::object ToPython(const Array& array, bool as_bytes);

template <typename T>
nb::object ToPython(const std::vector<T>& items) {
  nb::list out;
  for (const T& item : items) out.append(ToPython(item));
  return out;
}

// The memory of a contiguous array, pinned for the length of a call.
class Buffer {
 public:
  Buffer(nb::handle array, bool writable);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  template <typename T>
  std::span<T> as() const {
    return {static_cast<T*>(view_.buf), view_.len / sizeof(T)};
  }

 private:
  Py_buffer view_ = {};
};

// Elements in a buffer or in a sequence of strings. Neither is copied, and
// both stay valid while the GIL is released.
class Input {
 public:
  Input(nb::handle data, DType dtype);
  operator Elements() const {  // NOLINT(google-explicit-constructor)
    return elements_;
  }

 private:
  std::optional<Buffer> numbers_;
  std::vector<nb::object> owners_;
  std::vector<std::string_view> strings_;
  Elements elements_;
};

struct Rows {
  Rows(const TableOptions& table, nb::handle key_data, nb::handle value_data)
      : keys(key_data, table.key_dtype),
        values(value_data, table.value_dtype) {}
  Input keys;
  Input values;
};

}  // namespace stowtable::python
