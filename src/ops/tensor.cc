#include "ops/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/status.h"

namespace stowtable::ops {
namespace {

bool MayStartName(char c) { return absl::ascii_isalnum(c) || c == '.'; }

bool IsContainerName(std::string_view name) {
  return name.empty() ||
         (MayStartName(name[0]) && std::ranges::all_of(name, [](char c) {
            return MayStartName(c) || c == '/' || c == '-';
          }));
}

}  // namespace

absl::StatusOr<std::string> ResourceName(const std::string& container,
                                         const std::string& shared_name,
                                         const std::string& node_name,
                                         bool use_node_name) {
  if (!IsContainerName(container)) {
    return Invalid("container {} does not match [A-Za-z0-9.][A-Za-z0-9./-]*",
                   Quoted(container));
  }
  if (shared_name.starts_with('_')) {
    return Invalid("shared_name {} may not begin with an underscore",
                   Quoted(shared_name));
  }
  if (!shared_name.empty() || !use_node_name) return shared_name;
  if (node_name.empty() || !MayStartName(node_name[0])) {
    return Invalid(
        "with no shared_name, node_name must begin with a letter, a digit or a "
        "dot, unlike {}",
        Quoted(node_name));
  }
  return node_name;
}

std::optional<int64_t> Product(std::span<const int64_t> shape) {
  int64_t product = 1;
  for (const int64_t dimension : shape) {
    if (dimension < 0 || __builtin_mul_overflow(product, dimension, &product)) {
      return std::nullopt;
    }
  }
  return product;
}

Shape Concat(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string DescribeShape(std::span<const int64_t> shape) {
  const size_t shown = std::min(shape.size(), kMaxRank);
  return fmt::format("[{}{}]", fmt::join(shape.first(shown), ", "),
                     shown < shape.size() ? ", ..." : "");
}

absl::Status CheckTensor(std::string_view what, const Tensor& tensor,
                         DType dtype) {
  if (DTypeName(tensor.elements.dtype()).empty()) {
    return Invalid("{} is missing or has no dtype", what);
  }
  if (tensor.elements.dtype() != dtype) {
    return Invalid("{} must be {}, not {}", what, DTypeName(dtype),
                   DTypeName(tensor.elements.dtype()));
  }
  if (Product(tensor.shape) != static_cast<int64_t>(tensor.elements.size())) {
    return Invalid("{} has {} elements, which do not make the shape {}", what,
                   tensor.elements.size(), DescribeShape(tensor.shape));
  }
  return absl::OkStatus();
}

absl::Status CheckTensor(std::string_view what, const Tensor& tensor,
                         DType dtype, const Shape& shape) {
  RETURN_IF_ERROR(CheckTensor(what, tensor, dtype));
  if (tensor.shape == shape) return absl::OkStatus();
  return Invalid("{} must have the shape {}, not {}", what,
                 DescribeShape(shape), DescribeShape(tensor.shape));
}

absl::StatusOr<Tensor> Zeros(DType dtype, Shape shape) {
  // Past any address space, yet too few for a count of bytes to overflow.
  constexpr int64_t kMaxElements = int64_t{1} << 48;
  const int64_t count = Product(shape).value_or(INT64_MAX);
  if (count > kMaxElements) {
    return Error(Code::kResourceExhausted, "no room for a tensor of shape {}",
                 DescribeShape(shape));
  }
  return Tensor{Array(dtype, count), std::move(shape)};
}

void AppendBytes(Elements elements, std::string& out) {
  if (elements.dtype() != DType::kString) {
    out.append(std::string_view(static_cast<const char*>(elements.data()),
                                elements.size() * DTypeSize(elements.dtype())));
    return;
  }
  for (size_t i = 0; i < elements.size(); ++i) {
    const uint64_t length = elements.string(i).size();
    out.append(reinterpret_cast<const char*>(&length), sizeof length);
    out.append(elements.string(i));
  }
}

bool ConsumeBytes(std::string_view& bytes, uint64_t count, Array& out) {
  if (out.dtype() != DType::kString) {
    const size_t size = DTypeSize(out.dtype());
    if (count > bytes.size() / size) return false;
    out.Append({out.dtype(), bytes.data(), count});
    bytes.remove_prefix(count * size);
    return true;
  }
  for (uint64_t i = 0; i < count; ++i) {
    uint64_t length = 0;
    if (bytes.size() < sizeof length) return false;
    std::memcpy(&length, bytes.data(), sizeof length);
    bytes.remove_prefix(sizeof length);
    if (length > bytes.size()) return false;
    const std::string_view text = bytes.substr(0, length);
    out.Append({DType::kString, &text, 1});
    bytes.remove_prefix(length);
  }
  return true;
}

}  // namespace stowtable::ops
