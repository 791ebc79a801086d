#include "formats/records/npy_header.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "formats/bytes/impostors.h"
#include "formats/file_limits.h"
#include "formats/records/json.h"

namespace stowtable::formats {
namespace {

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

absl::StatusOr<std::string> ReadNpyDictionary(Input& input) {
  ASSIGN_OR_RETURN(std::string_view bytes, input.Peek(kNpyMagic.size() + 2));
  if (!bytes.starts_with(kNpyMagic) || bytes.size() < kNpyMagic.size() + 2) {
    RETURN_IF_ERROR(RefuseImpostor(input));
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

}  // namespace

absl::StatusOr<NpyHeader> NpyHeader::Read(Input& input) {
  ASSIGN_OR_RETURN(std::string header, ReadNpyDictionary(input));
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
  return NpyHeader{*descr, *shape, order == "true"};
}

absl::StatusOr<DType> NpyHeader::NumberDType(std::optional<DType> given) const {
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
  return Invalid(
      "the dtype {} is not one of bools or plain numbers{}", Quoted(descr),
      descr == "|O"
          ? "; convert the objects with np.stack, or astype(str) for keys"
          : "");
}

std::optional<std::string> NpyHeader::For(DType dtype, const Shape& shape) {
  const auto* type = std::find_if(kNpyTypes.begin(), kNpyTypes.end(),
                                  [&](auto t) { return t.second == dtype; });
  if (type == kNpyTypes.end()) return std::nullopt;

  std::string sizes;
  for (const int64_t size : shape) {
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
  return header + text;
}

}  // namespace stowtable::formats
