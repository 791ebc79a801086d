#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

namespace stowtable {

// Bytes that grow at the end, in memory that is 8-byte aligned. Unlike a
// std::string it appends inline and zeroes nothing, which loops over rows feel.
class ByteBuffer {
 public:
  ByteBuffer() = default;
  // A copy has no room to spare.
  ByteBuffer(const ByteBuffer& other) { Append(other.view()); }
  ByteBuffer(ByteBuffer&& other) noexcept { Swap(other); }
  ByteBuffer& operator=(ByteBuffer other) noexcept {
    Swap(other);
    return *this;
  }

  // Adds `count` bytes for the caller to fill.
  char* Extend(size_t count) {
    if (count > capacity_ - size_) [[unlikely]]
      Reserve(std::max(size_ + count, 2 * capacity_));
    return data_.get() + std::exchange(size_, size_ + count);
  }
  void Append(std::string_view bytes) {
    // The commonest width then needs no call.
    if (bytes.size() == sizeof(uint64_t)) {
      std::memcpy(Extend(sizeof(uint64_t)), bytes.data(), sizeof(uint64_t));
    } else if (!bytes.empty()) {
      std::memcpy(Extend(bytes.size()), bytes.data(), bytes.size());
    }
  }
  void Reserve(size_t capacity) {
    if (capacity <= capacity_) return;
    auto larger = std::make_unique_for_overwrite<char[]>(capacity);
    if (size_ > 0) std::memcpy(larger.get(), data_.get(), size_);
    data_ = std::move(larger);
    capacity_ = capacity;
  }
  void Clear() { size_ = 0; }

  size_t size() const { return size_; }
  char* data() { return data_.get(); }
  // Never null, so that it can be given to memcpy.
  const char* data() const { return data_ != nullptr ? data_.get() : ""; }
  std::string_view view() const { return {data(), size_}; }

 private:
  void Swap(ByteBuffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace stowtable
