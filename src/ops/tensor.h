// What the ops share: checks of names and tensors, and elements as bytes.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stowtable/ops.h"

namespace stowtable::ops {

// The name that a node's attributes stand for: empty for a private resource.
absl::StatusOr<std::string> ResourceName(const std::string& container,
                                         const std::string& shared_name,
                                         const std::string& node_name,
                                         bool use_node_name);

// Nothing if a dimension is negative or the running product leaves int64.
std::optional<int64_t> Product(std::span<const int64_t> shape);
Shape Concat(Shape first, const Shape& second);
// "[2, 3]".
std::string DescribeShape(std::span<const int64_t> shape);

// That the tensor has this dtype, and as many elements as its shape says.
absl::Status CheckTensor(std::string_view what, const Tensor& tensor,
                         DType dtype);
// That, and this shape.
absl::Status CheckTensor(std::string_view what, const Tensor& tensor,
                         DType dtype, const Shape& shape);

// A tensor of zeros, or RESOURCE_EXHAUSTED if no memory could hold it.
absl::StatusOr<Tensor> Zeros(DType dtype, Shape shape);

// Numbers are stored as in memory, and each string as a uint64 length and its
// bytes.
void AppendBytes(Elements elements, std::string& out);
// Moves `count` elements from the front of `bytes` to the end of `out`. False
// if there are not so many.
bool ConsumeBytes(std::string_view& bytes, uint64_t count, Array& out);

}  // namespace stowtable::ops
