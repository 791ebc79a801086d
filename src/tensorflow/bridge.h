// Between TensorFlow's tensors and statuses and those of the C interface.
//
// The op sees nothing of the library but c.h, because TensorFlow brings its own
// abseil. It is one translation unit, since TensorFlow's headers are slow to
// compile, and so its parts are headers.

#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "stowtable/c.h"
#include "tensorflow/core/framework/tensor.h"
#include "tensorflow/core/platform/errors.h"

namespace stowtable_op {

namespace tf = ::tensorflow;
using absl::Status;
using tf::Tensor;
using tf::TensorShape;
using tf::errors::InvalidArgument;

// Frees the error.
inline Status Check(stowtable_error* error) {
  if (error == nullptr) return absl::OkStatus();
  auto code = static_cast<absl::StatusCode>(stowtable_error_code(error));
  // To TensorFlow, UNAVAILABLE says that a server is gone and may come back.
  if (code == absl::StatusCode::kUnavailable) {
    code = absl::StatusCode::kFailedPrecondition;
  }
  Status status(code, stowtable_error_message(error));
  stowtable_error_free(error);
  return status;
}

// Owns a handle of c.h.
template <typename T, void (*Free)(T*)>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { Free(handle_); }

  T* get() const { return handle_; }
  // For the one call that makes the handle.
  T** out() { return &handle_; }

 private:
  T* handle_ = nullptr;
};

// A destructor has nobody to tell, and acknowledged writes are safe already.
inline void CloseStore(stowtable_store* store) {
  stowtable_error_free(stowtable_store_close(store));
}
using OwnedStore = Owned<stowtable_store, CloseStore>;
using OwnedTable = Owned<stowtable_table, stowtable_table_free>;
using OwnedCommit = Owned<stowtable_commit, stowtable_commit_free>;
using OwnedRows = Owned<stowtable_rows, stowtable_rows_free>;

inline stowtable_string ToC(std::string_view text) {
  return {text.data(), text.size()};
}
inline std::string_view FromC(stowtable_string text) {
  return {text.data, text.size};
}

// 0, which the library refuses, for a dtype that it does not have.
inline int ToC(tf::DataType dtype) {
  switch (dtype) {
    // clang-format off
    case tf::DT_BOOL: return STOWTABLE_BOOL;
    case tf::DT_INT8: return STOWTABLE_INT8;
    case tf::DT_INT16: return STOWTABLE_INT16;
    case tf::DT_INT32: return STOWTABLE_INT32;
    case tf::DT_INT64: return STOWTABLE_INT64;
    case tf::DT_UINT8: return STOWTABLE_UINT8;
    case tf::DT_UINT16: return STOWTABLE_UINT16;
    case tf::DT_UINT32: return STOWTABLE_UINT32;
    case tf::DT_UINT64: return STOWTABLE_UINT64;
    case tf::DT_HALF: return STOWTABLE_FLOAT16;
    case tf::DT_BFLOAT16: return STOWTABLE_BFLOAT16;
    case tf::DT_FLOAT: return STOWTABLE_FLOAT32;
    case tf::DT_DOUBLE: return STOWTABLE_FLOAT64;
    case tf::DT_COMPLEX64: return STOWTABLE_COMPLEX64;
    case tf::DT_COMPLEX128: return STOWTABLE_COMPLEX128;
    case tf::DT_STRING: return STOWTABLE_STRING;
    default: return 0;
      // clang-format on
  }
}

// A tensor's elements, for as long as the tensor lives. No bytes are copied.
class Elements {
 public:
  explicit Elements(const Tensor& tensor)
      : elements_{ToC(tensor.dtype()), tensor.data(),
                  static_cast<size_t>(tensor.NumElements())} {
    if (tensor.dtype() != tf::DT_STRING) return;
    const auto* strings = static_cast<const tf::tstring*>(tensor.data());
    strings_.resize(elements_.size);
    for (size_t i = 0; i < strings_.size(); ++i) {
      strings_[i] = {strings[i].data(), strings[i].size()};
    }
    elements_.data = strings_.data();
  }
  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;

  operator stowtable_elements() const { return elements_; }  // NOLINT

 private:
  stowtable_elements elements_;
  std::vector<stowtable_string> strings_;
};

// Copies `from` to the tensor's elements from `first` on, which must exist.
inline void CopyInto(Tensor& to, size_t first, stowtable_elements from) {
  if (from.size == 0) return;
  if (from.dtype != STOWTABLE_STRING) {
    const size_t width = tf::DataTypeSize(to.dtype());
    std::memcpy(static_cast<char*>(to.data()) + first * width, from.data,
                from.size * width);
    return;
  }
  const auto* strings = static_cast<const stowtable_string*>(from.data);
  tf::tstring* out = static_cast<tf::tstring*>(to.data()) + first;
  for (size_t i = 0; i < from.size; ++i) {
    out[i].assign(strings[i].data, strings[i].size);
  }
}

// Whether two tensors of one dtype and size hold the same bits.
inline bool SameBits(const Tensor& a, const Tensor& b) {
  if (a.dtype() != tf::DT_STRING) return a.tensor_data() == b.tensor_data();
  const auto* left = static_cast<const tf::tstring*>(a.data());
  return std::equal(left, left + a.NumElements(),
                    static_cast<const tf::tstring*>(b.data()));
}

// Calls `use` with a pointer to the keys, of their own type.
template <typename Use>
auto WithKeys(const Tensor& keys, const Use& use) {
  const void* data = keys.data();
  if (keys.dtype() == tf::DT_INT32) {
    return use(static_cast<const int32_t*>(data));
  }
  if (keys.dtype() == tf::DT_INT64) {
    return use(static_cast<const int64_t*>(data));
  }
  if (keys.dtype() == tf::DT_UINT64) {
    return use(static_cast<const uint64_t*>(data));
  }
  return use(static_cast<const tf::tstring*>(data));
}

}  // namespace stowtable_op
