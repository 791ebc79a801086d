// NumPy's .npy: a magic string, a version, the header's length, a Python
// dictionary that describes the array, and the array.

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "formats/element.h"
#include "formats/file_limits.h"
#include "formats/json.h"
#include "formats/matrix.h"

namespace stowtable::formats {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

constexpr std::array<std::pair<std::string_view, DType>, 14> kNpyTypes = {{
    {"b1", DType::kBool},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUint8},
    {"u2", DType::kUint16},
    {"u4", DType::kUint32},
    {"u8", DType::kUint64},
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"c8", DType::kComplex64},
    {"c16", DType::kComplex128},
}};

absl::StatusOr<DType> NpyDType(std::string_view descr,
                               std::optional<DType> given) {
  if (descr.find_first_of("<>|") == 0) {
    for (const auto& [code, dtype] : kNpyTypes) {
      if (descr.substr(1) == code) return dtype;
    }
    // NumPy has no bfloat16. The packages that add one save it as bare bytes.
    if (descr.substr(1) == "V2") {
      if (given == DType::kBFloat16) return DType::kBFloat16;
      return Invalid(
          "the dtype {} is bare bytes; if they are bfloat16, pass "
          "--value-dtype bfloat16",
          Quoted(descr));
    }
  }
  return Invalid("the dtype {} is not one of bools or plain numbers",
                 Quoted(descr));
}

absl::StatusOr<std::string> ReadNpyHeader(Input& input) {
  ASSIGN_OR_RETURN(std::string_view bytes, input.Peek(kNpyMagic.size() + 2));
  if (!bytes.starts_with(kNpyMagic) || bytes.size() < kNpyMagic.size() + 2) {
    RETURN_IF_ERROR(input.RefuseForeign());
    return Invalid("the file does not begin as an npy file does");
  }
  const int version = static_cast<uint8_t>(bytes[kNpyMagic.size()]);
  if (version < 1 || version > 3) {
    return Invalid("npy version {} is not one of 1 to 3", version);
  }
  RETURN_IF_ERROR(input.Skip(bytes.size()).status());
  ASSIGN_OR_RETURN(bytes, input.Take(version == 1 ? 2 : 4));
  uint32_t length = 0;
  std::memcpy(&length, bytes.data(), bytes.size());
  if (length > kMaxNpyHeaderBytes) {
    return Invalid("the header is longer than the limit of {} bytes",
                   kMaxNpyHeaderBytes);
  }
  ASSIGN_OR_RETURN(bytes, input.Take(length));
  if (bytes.size() < length) return Invalid("the file ends in its header");
  return std::string(bytes);
}

absl::StatusOr<Matrix> ParseNpyHeader(std::string header,
                                      std::optional<DType> given) {
  // For the arrays that can be read here, it is JSON in other punctuation. The
  // L is that of Python 2's long integers.
  std::erase_if(header, [](char c) { return c == ' ' || c == 'L'; });
  absl::StrReplaceAll({{"'", "\""},
                       {"(", "["},
                       {",)", "]"},
                       {")", "]"},
                       {",}", "}"},
                       {"True", "true"},
                       {"False", "false"}},
                      &header);
  std::optional<std::string> descr;
  std::optional<std::string> order;
  std::optional<Shape> shape;
  const auto visit = [&](std::span<const std::string> path,
                         JsonTensor& tensor) {
    const std::string_view name = path.size() == 1 ? path[0].c_str() : "";
    if (name == "descr") descr = tensor.AsScalar(JsonScalar::Kind::kString);
    if (name == "fortran_order") {
      order = tensor.AsScalar(JsonScalar::Kind::kBool);
    }
    if (name == "shape") shape = tensor.AsSizes();
    return absl::OkStatus();
  };
  if (!VisitJson(header, visit).ok() || !descr || !order || !shape) {
    return Invalid("the header does not describe a plain array: {}",
                   Quoted(header));
  }
  ASSIGN_OR_RETURN(const DType dtype, NpyDType(*descr, given));
  return Matrix{dtype, *shape, descr->starts_with('>'), order == "true"};
}

}  // namespace

absl::Status ReadNpy(Reading& job) {
  ASSIGN_OR_RETURN(std::string header, ReadNpyHeader(job.input));
  ASSIGN_OR_RETURN(
      const Matrix matrix,
      ParseNpyHeader(std::move(header), job.sink.given_value_dtype()));
  RETURN_IF_ERROR(ReadMatrix(job, matrix));
  return ExpectEnd(job.input);
}

absl::Status WriteNpy(Writing& job) {
  // Every bfloat16 is a float32, and NumPy can read those.
  const DType dtype = job.table.value_dtype == DType::kBFloat16
                          ? DType::kFloat32
                          : job.table.value_dtype;
  const auto* type = std::find_if(kNpyTypes.begin(), kNpyTypes.end(),
                                  [&](auto t) { return t.second == dtype; });
  if (type == kNpyTypes.end()) return job.Refuse("numbers");

  std::string sizes;
  for (const int64_t size : MatrixShape(job)) {
    sizes += fmt::format("{}, ", size);
  }
  std::string text = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
      DTypeSize(dtype) == 1 ? '|' : '<', type->first, sizes);
  // Padded so that the array starts at a multiple of 64 bytes.
  constexpr size_t kAlignment = 64;
  constexpr size_t kPreamble = kNpyMagic.size() + 4;
  text.append(kAlignment - 1 - (kPreamble + text.size()) % kAlignment, ' ');
  text += '\n';
  std::string header(kNpyMagic);
  header += {1, 0, static_cast<char>(text.size() & 0xff),
             static_cast<char>(text.size() >> 8)};
  return WriteMatrix(job, header + text, dtype);
}

}  // namespace stowtable::formats
