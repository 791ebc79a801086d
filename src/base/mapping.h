#pragma once

#include <cstddef>
#include <utility>

namespace stowtable {

// Zeroed memory straight from the kernel, which costs nothing until touched. It
// sits on huge pages once it is large, since a lookup in a big table otherwise
// spends as long on the TLB as on the cache. Throws std::bad_alloc.
class Mapping {
 public:
  static constexpr size_t kHugePageBytes = size_t{2} << 20;

  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  char* data() const { return data_; }
  size_t size() const { return size_; }

  // Grows to at least `bytes`. The address may change, but the kernel moves
  // page tables and copies nothing.
  void Grow(size_t bytes);
  // Takes the page faults for these bytes now, if the kernel can.
  void Populate(size_t first, size_t end);
  // Gives back the whole pages from `first` up to `end`, which is the end of a
  // page. They read as zeros again.
  void Release(size_t first, size_t end);

 private:
  char* data_ = nullptr;
  size_t size_ = 0;
};

// Asks for huge pages under other memory, if it is large and not yet touched.
void AdviseHugePages(void* start, size_t bytes);

}  // namespace stowtable
