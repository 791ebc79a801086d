// safetensors: the header's length, a JSON object that describes each tensor,
// and the tensors' bytes.

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "base/status.h"
#include "formats/bytes/impostors.h"
#include "formats/element.h"
#include "formats/escape.h"
#include "formats/file_limits.h"
#include "formats/matrix.h"
#include "formats/records/json.h"

namespace stowtable::formats {
namespace {

constexpr std::string_view kMetadataName = "__metadata__";

constexpr std::array<std::pair<std::string_view, DType>, 14> kTensorTypes = {{
    {"BOOL", DType::kBool},
    {"I8", DType::kInt8},
    {"I16", DType::kInt16},
    {"I32", DType::kInt32},
    {"I64", DType::kInt64},
    {"U8", DType::kUint8},
    {"U16", DType::kUint16},
    {"U32", DType::kUint32},
    {"U64", DType::kUint64},
    {"F16", DType::kFloat16},
    {"BF16", DType::kBFloat16},
    {"F32", DType::kFloat32},
    {"F64", DType::kFloat64},
    {"C64", DType::kComplex64},
}};

struct TensorEntry {
  std::optional<std::string> dtype;
  std::optional<Shape> shape;
  std::optional<Shape> offsets;
};
using TensorEntries = std::map<std::string, TensorEntry>;

absl::Status NoteField(const std::string& field, const JsonTensor& value,
                       TensorEntry& entry) {
  const auto set = [&field](auto& member, auto parsed) {
    if (member) return Invalid("{} comes twice", field);
    member = std::move(parsed);
    return member ? absl::OkStatus() : Invalid("{} is malformed", field);
  };
  if (field == "dtype") {
    return set(entry.dtype, value.AsScalar(JsonScalar::Kind::kString));
  }
  if (field == "shape") return set(entry.shape, value.AsSizes());
  if (field == "data_offsets") return set(entry.offsets, value.AsSizes());
  return absl::OkStatus();
}

absl::StatusOr<TensorEntries> ReadTensorEntries(Input& input) {
  uint64_t length = 0;
  ASSIGN_OR_RETURN(std::string_view bytes, input.Peek(sizeof(length) + 1));
  if (bytes.size() <= sizeof(length) || bytes.back() != '{') {
    RETURN_IF_ERROR(RefuseImpostor(input));
    return Invalid("the file does not begin as a safetensors file does");
  }
  std::memcpy(&length, bytes.data(), sizeof(length));
  if (length > kMaxSafetensorsHeaderBytes) {
    return Invalid("the header is longer than the limit of {} bytes",
                   kMaxSafetensorsHeaderBytes);
  }
  RETURN_IF_ERROR(input.Skip(sizeof(length)).status());
  ASSIGN_OR_RETURN(bytes, input.Take(length));
  if (bytes.size() < length) return Invalid("the file ends in its header");

  TensorEntries entries;
  const auto visit = [&](std::span<const std::string> path, JsonTensor& value) {
    if (path.size() != 2 || path[0] == kMetadataName) return absl::OkStatus();
    const absl::Status status = NoteField(path[1], value, entries[path[0]]);
    return status.ok() ? status : At("tensor " + Quoted(path[0]), status);
  };
  RETURN_IF_ERROR(At("the header", VisitJson(bytes, visit)));
  for (const auto& [name, entry] : entries) {
    if (!entry.dtype || !entry.shape || !entry.offsets ||
        entry.offsets->size() != 2 ||
        entry.offsets->at(0) > entry.offsets->at(1)) {
      return Invalid("tensor {} lacks a dtype, a shape or sound data_offsets",
                     Quoted(name));
    }
  }
  return entries;
}

absl::StatusOr<std::string> ChooseTensor(const TensorEntries& entries,
                                         const std::string& wanted) {
  if (entries.empty()) return Invalid("there are no tensors");
  if (wanted.empty() && entries.size() == 1) return entries.begin()->first;
  if (!wanted.empty() && entries.contains(wanted)) return wanted;
  constexpr size_t kListed = 20;
  // Of a model's hundreds, those with the most rows are its embeddings.
  std::multimap<int64_t, std::string_view, std::greater<>> by_rows;
  for (const auto& [name, entry] : entries) {
    const bool matrix = entries.size() > kListed && entry.shape->size() == 2;
    by_rows.emplace(matrix ? entry.shape->at(0) : 0, name);
  }
  std::string list;
  size_t listed = 0;
  for (const auto& [rows, name] : by_rows) {
    if (listed == kListed) break;
    list += (listed++ == 0 ? "" : ", ") + Quoted(name);
  }
  return Invalid("{}pass --tensor with one of {}{}",
                 wanted.empty()
                     ? fmt::format("there are {} tensors; ", entries.size())
                     : "no tensor is named " + Quoted(wanted) + "; ",
                 list, entries.size() > kListed ? "..." : "");
}

absl::Status ReadTensor(Reading& job, const TensorEntry& entry) {
  const auto* type =
      std::find_if(kTensorTypes.begin(), kTensorTypes.end(),
                   [&](auto t) { return t.first == *entry.dtype; });
  if (type == kTensorTypes.end()) {
    return Invalid("no table has the dtype {}", Quoted(*entry.dtype));
  }
  const Matrix matrix{type->second, *entry.shape};
  ASSIGN_OR_RETURN(const uint64_t bytes, MatrixBytes(matrix));
  const uint64_t span = entry.offsets->at(1) - entry.offsets->at(0);
  if (bytes != span) {
    return Invalid("its shape takes {} bytes, but its data_offsets span {}",
                   bytes, span);
  }
  RETURN_IF_ERROR(SkipData(job.input, entry.offsets->at(0)));
  return ReadMatrix(job, matrix);
}

}  // namespace

absl::Status ReadSafetensors(Reading& job) {
  ASSIGN_OR_RETURN(const TensorEntries entries, ReadTensorEntries(job.input));
  ASSIGN_OR_RETURN(const std::string name,
                   ChooseTensor(entries, job.options.tensor));
  const TensorEntry& chosen = entries.at(name);
  RETURN_IF_ERROR(Blame("tensor " + Quoted(name), ReadTensor(job, chosen)));
  // Going on to the end shows a cut download, and checks any packing's
  // checksum.
  int64_t end = 0;
  for (const auto& [other, entry] : entries) {
    end = std::max(end, entry.offsets->at(1));
  }
  RETURN_IF_ERROR(SkipData(job.input, end - chosen.offsets->at(1)));
  return ExpectEnd(job.input);
}

absl::Status WriteSafetensors(Writing& job) {
  const DType dtype = job.table.value_dtype;
  const auto* type = std::find_if(kTensorTypes.begin(), kTensorTypes.end(),
                                  [&](auto t) { return t.second == dtype; });
  if (type == kTensorTypes.end()) {
    return job.Refuse("numbers other than complex128");
  }
  const std::string name =
      job.options.tensor.empty() ? "values" : job.options.tensor;
  if (!IsUtf8(name) || name == kMetadataName || name.size() > kMaxNameBytes) {
    return Invalid("a tensor cannot be named {}", Quoted(name));
  }
  const Shape shape = MatrixShape(job);
  std::string text = "{";
  AppendQuoted(name, text);
  text += fmt::format(
      R"(: {{"dtype": "{}", "shape": {}, "data_offsets": [0, {}]}}}})",
      type->first, ShapeText(shape), ElementCount(shape) * DTypeSize(dtype));
  // Padded so that readers can map the numbers in place.
  text.append((8 - text.size() % 8) % 8, ' ');
  const uint64_t length = text.size();
  text.insert(0, BytesOf({DType::kUint64, &length, 1}));
  return WriteMatrix(job, text, dtype);
}

}  // namespace stowtable::formats
