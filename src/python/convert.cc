#include "python/convert.h"

#include <cmath>
#include <initializer_list>

#include "absl/time/clock.h"
#include "base/status.h"

namespace stowtable::python {
namespace {

constexpr const char* kEscapeErrors = "surrogateescape";

nb::object Owned(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// The bytes lie in `text`, or in a new object that is added to `owners`.
std::string_view BytesIn(PyObject* text, std::vector<nb::object>& owners) {
  if (PyUnicode_Check(text)) {
    Py_ssize_t size = 0;
    if (const char* data = PyUnicode_AsUTF8AndSize(text, &size)) {
      return {data, static_cast<size_t>(size)};
    }
    PyErr_Clear();
    owners.push_back(
        Owned(PyUnicode_AsEncodedString(text, "utf-8", kEscapeErrors)));
    text = owners.back().ptr();
  }
  if (!PyBytes_Check(text)) {
    PyErr_Format(PyExc_TypeError, "expected str or bytes, not %U",
                 nb::inst_name(text).ptr());
    throw nb::python_error();
  }
  char* data = nullptr;
  Py_ssize_t size = 0;
  PyBytes_AsStringAndSize(text, &data, &size);
  return {data, static_cast<size_t>(size)};
}

// One entry of a report.
struct Field {
  template <typename T>
  Field(const char* field_name, const T& member) : name(field_name) {
    if constexpr (std::is_arithmetic_v<T>) {
      value = nb::cast(member);
    } else if constexpr (std::is_base_of_v<nb::object, T>) {
      value = member;
    } else if constexpr (std::is_enum_v<T> && !std::is_same_v<T, DType>) {
      value = nb::cast(static_cast<int>(member));
    } else {
      value = ToPython(member);
    }
  }
  const char* name;
  nb::object value;
};

nb::object Report(std::initializer_list<Field> fields) {
  nb::dict out;
  for (const Field& field : fields) out[field.name] = field.value;
  return out;
}

}  // namespace

std::string TextOf(nb::handle text) {
  std::vector<nb::object> owners;
  return std::string(BytesIn(text.ptr(), owners));
}

int64_t IntOf(nb::handle number) {
  const int64_t value = PyLong_AsLongLong(number.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

bool BoolOf(nb::handle value) { return static_cast<bool>(nb::bool_(value)); }

double FloatOf(nb::handle number) {
  const double value = PyFloat_AsDouble(number.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

DType DTypeOf(nb::handle name) {
  const std::optional<DType> dtype = ParseDType(TextOf(name));
  if (!dtype) throw nb::value_error("unknown dtype");
  return *dtype;
}

Shape ShapeOf(nb::handle sizes) { return VectorOf(sizes, IntOf); }

absl::Duration DurationOf(nb::handle seconds) {
  return absl::Seconds(FloatOf(seconds));
}

WriteOptions WriteOptionsOf(nb::handle write) {
  WriteOptions options = {.durability =
                              OptionalOf(write[1], EnumOf<Durability>)};
  if (const double timeout = FloatOf(write[0]); !std::isinf(timeout)) {
    options.deadline = absl::Now() + absl::Seconds(timeout);
  }
  return options;
}

TableName NameOf(nb::handle name) {
  return {TextOf(name[0]), TextOf(name[1]),
          BoolOf(name[2]) ? Namespace::kSparseMaps : Namespace::kTables};
}

std::map<std::string, std::string> AttributesOf(nb::handle attributes) {
  std::map<std::string, std::string> out;
  for (const auto [key, value] : nb::cast<nb::dict>(attributes)) {
    out[TextOf(key)] = TextOf(value);
  }
  return out;
}

TableOptions TableOptionsOf(nb::handle fields) {
  const TableName name = NameOf(fields["name"]);
  return {
      .container = name.container,
      .shared_name = name.shared_name,
      .key_dtype = DTypeOf(fields["key_dtype"]),
      .value_dtype = DTypeOf(fields["value_dtype"]),
      .key_shape = ShapeOf(fields["key_shape"]),
      .value_shape = ShapeOf(fields["value_shape"]),
      .initial_num_buckets = IntOf(fields["initial_num_buckets"]),
      .max_load_factor = static_cast<float>(FloatOf(fields["max_load_factor"])),
      .time_to_live = DurationOf(fields["time_to_live"]),
      .attributes = AttributesOf(fields["attributes"]),
      .space = name.space,
  };
}

nb::object ToPython(std::string_view text) {
  return Owned(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), kEscapeErrors));
}

nb::object ToPython(DType dtype) { return ToPython(DTypeName(dtype)); }

nb::object ToPython(absl::Time time) {
  return ToPython(time - absl::UnixEpoch());
}

nb::object ToPython(absl::Duration duration) {
  if (absl::AbsDuration(duration) == absl::InfiniteDuration()) {
    return nb::none();
  }
  return nb::float_(absl::ToDoubleSeconds(duration));
}

nb::object ToPython(const absl::Status& status) {
  if (status.ok()) return nb::none();
  return ToPython(Message(status));
}

nb::object ToPython(const Shape& shape) {
  nb::list sizes;
  for (const int64_t size : shape) sizes.append(size);
  return nb::tuple(sizes);
}

nb::object ToPython(const TableName& name) {
  return nb::make_tuple(ToPython(name.container), ToPython(name.shared_name),
                        name.space == Namespace::kSparseMaps);
}

nb::object ToPython(const TableOptions& options) {
  nb::dict attributes;
  for (const auto& [key, value] : options.attributes) {
    attributes[ToPython(key)] = ToPython(value);
  }
  return Report({{"name", options.name()},
                 {"key_dtype", options.key_dtype},
                 {"value_dtype", options.value_dtype},
                 {"key_shape", options.key_shape},
                 {"value_shape", options.value_shape},
                 {"initial_num_buckets", options.initial_num_buckets},
                 {"max_load_factor", options.max_load_factor},
                 {"time_to_live", options.time_to_live},
                 {"attributes", attributes}});
}

nb::object ToPython(const TableInfo& info) {
  nb::object out = ToPython(info.options);
  out["rows"] = info.rows;
  out["last_write"] = ToPython(info.last_write);
  return out;
}

nb::object ToPython(const SnapshotInfo& info) {
  const nb::object whole_store =
      info.whole_store ? nb::cast(*info.whole_store) : nb::none();
  return Report({{"path", info.path},
                 {"id", info.id},
                 {"parent_id", info.parent_id},
                 {"parent_file", info.parent_file},
                 {"time", info.time},
                 {"label", info.label},
                 {"bytes", info.bytes},
                 {"whole_store", whole_store}});
}

nb::object ToPython(const Event& event) {
  const nb::object table = event.table ? ToPython(*event.table) : nb::none();
  return Report({{"kind", event.kind},
                 {"message", event.message},
                 {"table", table},
                 {"duration", event.duration},
                 {"bytes", event.bytes},
                 {"code", event.error.raw_code()},
                 {"error", event.error},
                 {"time", event.time}});
}

nb::object ToPython(const LatencyHistogram& histogram) {
  nb::list bounds;
  nb::list counts;
  for (size_t bucket = 0; bucket < LatencyHistogram::kBuckets; ++bucket) {
    bounds.append(ToPython(LatencyHistogram::UpperBound(bucket)));
    counts.append(histogram.counts[bucket]);
  }
  return Report({{"upper_bounds", nb::tuple(bounds)},
                 {"counts", nb::tuple(counts)},
                 {"sum", histogram.sum}});
}

nb::object ToPython(const TableStats& stats) {
  return Report({{"name", stats.name},
                 {"rows", stats.rows},
                 {"resident_rows", stats.resident_rows},
                 {"buckets", stats.buckets},
                 {"memory_bytes", stats.memory_bytes},
                 {"disk_bytes", stats.disk_bytes},
                 {"journal_bytes", stats.journal_bytes},
                 {"hits", stats.hits},
                 {"misses", stats.misses},
                 {"evictions", stats.evictions},
                 {"folds", stats.folds},
                 {"warm", stats.warm},
                 {"expiry_lag", stats.expiry_lag},
                 {"write_misses", stats.write_misses},
                 {"write_miss_time", stats.write_miss_time}});
}

nb::object ToPython(const StoreStats& stats) {
  return Report({{"tables", stats.tables},
                 {"memory_bytes", stats.memory_bytes},
                 {"disk_bytes", stats.disk_bytes},
                 {"journal_bytes", stats.journal_bytes},
                 {"syncs", stats.syncs},
                 {"stalls", stats.stalls},
                 {"stall_time", stats.stall_time},
                 {"last_snapshot_age", stats.last_snapshot_age},
                 {"write_error", stats.write_error},
                 {"background_error", stats.background_error},
                 {"find_latency", stats.find_latency},
                 {"write_latency", stats.write_latency},
                 {"sync_latency", stats.sync_latency},
                 {"feed_lag", stats.feed_lag},
                 {"feed_bytes_written", stats.feed_bytes_written}});
}

nb::object ToPython(const RecoveredTable& table) {
  return Report({{"name", table.name},
                 {"source", table.source},
                 {"rows", table.rows},
                 {"as_of", table.as_of},
                 {"snapshot", table.snapshot},
                 {"damage", table.damage}});
}

nb::object ToPython(const RecoveryReport& report) {
  return Report({{"needed", report.needed},
                 {"damage", report.damage},
                 {"set_aside", report.set_aside},
                 {"tables", report.tables},
                 {"skipped_snapshots", report.skipped_snapshots}});
}

nb::object ToPython(const TableDiff& diff) {
  nb::list keys;
  for (const TableDiff::Key& key : diff.first_keys) {
    keys.append(nb::make_tuple(ToPython(key.key.dtype()),
                               ToPython(key.key, false),
                               static_cast<int>(key.change)));
  }
  return Report({{"name", diff.name},
                 {"kind", diff.kind},
                 {"same", diff.same},
                 {"changed", diff.changed},
                 {"only_left", diff.only_left},
                 {"only_right", diff.only_right},
                 {"first_keys", keys}});
}

nb::object ToPython(const Array& array, bool as_bytes) {
  if (array.dtype() != DType::kString) {
    return nb::bytearray(array.data(), array.size() * DTypeSize(array.dtype()));
  }
  nb::list out;
  for (const std::string& text : array.as<std::string>()) {
    out.append(as_bytes ? nb::bytes(text.data(), text.size()) : ToPython(text));
  }
  return out;
}

Buffer::Buffer(nb::handle array, bool writable) {
  if (PyObject_GetBuffer(array.ptr(), &view_,
                         writable ? PyBUF_WRITABLE : PyBUF_SIMPLE) != 0) {
    throw nb::python_error();
  }
}

Input::Input(nb::handle data, DType dtype) {
  if (dtype != DType::kString) {
    const auto bytes = numbers_.emplace(data, false).as<const char>();
    elements_ = {dtype, bytes.data(), bytes.size() / DTypeSize(dtype)};
    return;
  }
  // Another thread could empty a list, and so free its strings.
  PyObject* items =
      owners_.emplace_back(Owned(PySequence_Tuple(data.ptr()))).ptr();
  const Py_ssize_t count = PyTuple_Size(items);
  strings_.reserve(count);
  for (Py_ssize_t i = 0; i < count; ++i) {
    strings_.push_back(BytesIn(PyTuple_GetItem(items, i), owners_));
  }
  elements_ = strings_;
}

}  // namespace stowtable::python
