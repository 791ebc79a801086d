#include "schema/definition.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "schema/flat.h"
#include "schema/key_dtype.h"
#include "stowtable/shard.h"
#include "table_generated.h"

namespace stowtable {
namespace {

static_assert(sizeof(fb::State) == sizeof(TableState));

constexpr int64_t kMaxInitialBuckets = int64_t{1} << 30;
constexpr size_t kMaxAttributes = 1024;
// Bounds the objects that one row of strings becomes.
constexpr size_t kMaxStringsPerItem = size_t{1} << 18;

Status CheckShape(std::string_view what, DType dtype, const Shape& shape,
                  size_t max_bytes) {
  if (shape.size() > kMaxRank) {
    return Invalid("{} has rank {}; the limit is {}", what, shape.size(),
                   kMaxRank);
  }
  const size_t limit = dtype == DType::kString ? kMaxStringsPerItem
                                               : max_bytes / DTypeSize(dtype);
  size_t count = 1;
  for (const int64_t dimension : shape) {
    if (dimension < 0) return Invalid("{} has a negative dimension", what);
    const size_t factor = std::max<size_t>(dimension, 1);
    if (factor > limit / count) {
      return Invalid("{} {} is past the limit of {} elements", what,
                     DescribeType(dtype, shape), limit);
    }
    count *= factor;
  }
  return OkStatus();
}

Status CheckName(const TableOptions& options) {
  if (options.is_private != options.shared_name.empty()) {
    return Invalid("{}", options.is_private
                             ? "a private table cannot have a shared_name"
                             : "a table needs a shared_name");
  }
  if (std::max(options.container.size(), options.shared_name.size()) >
      kMaxNameBytes) {
    return Invalid("a name is past the limit of {} bytes", kMaxNameBytes);
  }
  if (options.space > Namespace::kSparseMaps) {
    return Invalid("unknown namespace {}", static_cast<int>(options.space));
  }
  return OkStatus();
}

Status CheckType(const TableOptions& options) {
  const DType key = options.key_dtype;
  RETURN_IF_ERROR(CheckKeyDType(key));
  if (DTypeName(options.value_dtype).empty()) {
    return Invalid("unknown value dtype {}",
                   static_cast<int>(options.value_dtype));
  }
  RETURN_IF_ERROR(
      CheckShape("key_shape", key, options.key_shape, kMaxKeyBytes));
  if (ElementCount(options.key_shape) == 0) {
    return Invalid("a key needs at least one element");
  }
  return CheckShape("value_shape", options.value_dtype, options.value_shape,
                    kMaxValueBytes);
}

Status CheckSettings(const TableOptions& options) {
  if (options.initial_num_buckets < 0 ||
      options.initial_num_buckets > kMaxInitialBuckets) {
    return Invalid("initial_num_buckets must be from 0 to {}, not {}",
                   kMaxInitialBuckets, options.initial_num_buckets);
  }
  if (!(options.max_load_factor > 0 && options.max_load_factor < 1)) {
    return Invalid("max_load_factor must lie between 0 and 1, not {}",
                   options.max_load_factor);
  }
  if (options.time_to_live < absl::Microseconds(1)) {
    return Invalid("time_to_live must be at least a microsecond");
  }
  if (AttributeBytes(options) > kMaxAttributeBytes ||
      options.attributes.size() > kMaxAttributes) {
    return Invalid("attributes are past the limit of {}, with {} bytes in all",
                   kMaxAttributes, kMaxAttributeBytes);
  }
  return OkStatus();
}

size_t WidthOf(DType dtype, const Shape& shape) {
  const size_t count = ElementCount(shape);
  if (dtype == DType::kString && count > 0) return kVariableWidth;
  return count * DTypeSize(dtype);
}

template <typename Container, typename T>
Container FromVector(const flatbuffers::Vector<T>* vector) {
  if (vector == nullptr || vector->size() == 0) return {};
  // Copied as bytes because the verifier checks only 4-byte alignment.
  Container out(vector->size(), 0);
  std::memcpy(out.data(), vector->Data(), vector->size() * sizeof(T));
  return out;
}

}  // namespace

TableName Canonical(TableName name) {
  if (name.container.empty()) name.container = "localhost";
  return name;
}

StatusOr<TableOptions> CheckDefinition(TableOptions options) {
  RETURN_IF_ERROR(CheckName(options));
  RETURN_IF_ERROR(CheckType(options));
  RETURN_IF_ERROR(CheckSettings(options));
  options.container = Canonical(options.name()).container;
  options.mode = OpenMode::kCreateIfMissing;
  if (HasExpiry(options)) {
    options.time_to_live = absl::Microseconds(absl::ToInt64Microseconds(
        absl::Ceil(options.time_to_live, absl::Microseconds(1))));
  }
  return options;
}

Layout LayoutOf(const TableOptions& options) {
  return {WidthOf(options.key_dtype, options.key_shape),
          WidthOf(options.value_dtype, options.value_shape),
          HasExpiry(options)};
}

size_t ElementCount(const Shape& shape) {
  size_t count = 1;
  for (const int64_t dimension : shape) {
    if (__builtin_mul_overflow(count, dimension, &count)) count = SIZE_MAX;
  }
  return count;
}

size_t AttributeBytes(const TableOptions& options) {
  size_t bytes = 0;
  for (const auto& [name, value] : options.attributes) {
    bytes += name.size() + value.size();
  }
  return bytes;
}

bool SameType(const TableOptions& a, const TableOptions& b) {
  return a.key_dtype == b.key_dtype && a.key_shape == b.key_shape &&
         a.value_dtype == b.value_dtype && a.value_shape == b.value_shape;
}

TableInfo InfoOf(const TableOptions& options, const TableState& state) {
  return {options, state.rows,
          state.written_micros == kNeverWritten
              ? absl::InfinitePast()
              : absl::FromUnixMicros(state.written_micros)};
}

std::string Describe(const TableName& name) {
  if (name.shared_name.empty()) return "the unnamed table";
  const bool plain = name.container.empty() || name.container == "localhost";
  return fmt::format("{} {}{}",
                     name.space == Namespace::kTables ? "table" : "sparse map",
                     Quoted(name.shared_name),
                     plain ? "" : " in container " + Quoted(name.container));
}

std::string ShapeText(std::span<const int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::string DescribeType(DType dtype, const Shape& shape) {
  return std::string(DTypeName(dtype)) +
         (shape.empty() ? "" : ShapeText(shape));
}

std::string DescribeType(const TableOptions& options) {
  return DescribeType(options.key_dtype, options.key_shape) + " -> " +
         DescribeType(options.value_dtype, options.value_shape);
}

std::string ShardLabel(const TableOptions& table) {
  const auto get = [&](const char* name, const char* otherwise) {
    const auto found = table.attributes.find(name);
    return found == table.attributes.end() ? otherwise : found->second;
  };
  return get(kShardIndexAttribute, "0") + " of " +
         get(kShardCountAttribute, "1");
}

Status TableExists(const TableName& name) {
  return Error(Code::kAlreadyExists, "{} already exists", Describe(name));
}

Status NoSuchTable(const TableName& name) {
  return Error(Code::kNotFound, "there is no {}", Describe(name));
}

Status CheckSameTable(const TableOptions& stored, const TableOptions& wanted) {
  if (!SameType(stored, wanted)) {
    return Invalid("{} is {}, not {}", Describe(stored.name()),
                   DescribeType(stored), DescribeType(wanted));
  }
  if (HasExpiry(wanted) && wanted.time_to_live != stored.time_to_live) {
    return Invalid("{} has a time_to_live of {}, not {}",
                   Describe(stored.name()),
                   absl::FormatDuration(stored.time_to_live),
                   absl::FormatDuration(wanted.time_to_live));
  }
  return OkStatus();
}

std::string EncodeDefinition(const TableOptions& options) {
  flat::Builder out;
  std::vector<flatbuffers::Offset<fb::Attribute>> list;
  for (const auto& [name, value] : options.attributes) {
    const auto stored_name = flat::AddBytes(out, name);
    list.push_back(
        fb::CreateAttribute(out, stored_name, flat::AddBytes(out, value)));
  }
  const auto attributes = out.CreateVector(list);
  const auto container = flat::AddBytes(out, options.container);
  const auto shared_name = flat::AddBytes(out, options.shared_name);
  const auto key_shape = out.CreateVector(options.key_shape);
  const auto value_shape = out.CreateVector(options.value_shape);
  const auto root = fb::CreateDefinition(
      out, static_cast<uint8_t>(options.space), container, shared_name,
      static_cast<uint8_t>(options.key_dtype),
      static_cast<uint8_t>(options.value_dtype), key_shape, value_shape,
      options.initial_num_buckets, options.max_load_factor,
      HasExpiry(options) ? absl::ToInt64Microseconds(options.time_to_live) : 0,
      attributes);
  return std::string(flat::Finish(out, root));
}

StatusOr<TableOptions> DecodeDefinition(std::string_view bytes) {
  const auto malformed = [] {
    return DataLoss("a table's definition is malformed");
  };
  if (bytes.size() > 2 * kMaxAttributeBytes) return malformed();
  const std::vector<char> aligned(bytes.begin(), bytes.end());
  const auto* root =
      flat::Root<fb::Definition>({aligned.data(), aligned.size()});
  if (root == nullptr) return malformed();
  const fb::Definition& stored = *root;

  TableOptions options{
      .container = FromVector<std::string>(stored.container()),
      .shared_name = FromVector<std::string>(stored.shared_name()),
      .key_dtype = static_cast<DType>(stored.key_dtype()),
      .value_dtype = static_cast<DType>(stored.value_dtype()),
      .key_shape = FromVector<Shape>(stored.key_shape()),
      .value_shape = FromVector<Shape>(stored.value_shape()),
      .initial_num_buckets = stored.initial_num_buckets(),
      .max_load_factor = stored.max_load_factor(),
      .space = static_cast<Namespace>(stored.space())};
  if (stored.time_to_live_micros() != 0) {
    options.time_to_live = absl::Microseconds(stored.time_to_live_micros());
  }
  if (stored.attributes() != nullptr) {
    // Entries may share bytes, so their sum is not bounded by the input.
    size_t total = 0;
    for (const fb::Attribute* attribute : *stored.attributes()) {
      auto name = FromVector<std::string>(attribute->name());
      auto value = FromVector<std::string>(attribute->value());
      total += name.size() + value.size();
      if (total > kMaxAttributeBytes) return malformed();
      options.attributes[std::move(name)] = std::move(value);
    }
  }
  StatusOr<TableOptions> checked = CheckDefinition(std::move(options));
  if (checked.ok()) return checked;
  return DataLoss("a table's definition is malformed: {}",
                  Message(checked.status()));
}

}  // namespace stowtable
