#pragma once

#include <cstddef>
#include <type_traits>

namespace stowtable {

template <size_t kBytes>
using Width = std::integral_constant<size_t, kBytes>;

// Calls `use` with `bytes`, as a constant if it is a common width of values. A
// copy of constant size is a few moves instead of a call.
template <typename Use>
auto WithWidth(size_t bytes, Use use) {
  switch (bytes) {
    case 4:
      return use(Width<4>());
    case 8:
      return use(Width<8>());
    case 16:
      return use(Width<16>());
    case 32:
      return use(Width<32>());
    case 64:
      return use(Width<64>());
    case 128:
      return use(Width<128>());
    case 256:
      return use(Width<256>());
    default:
      return use(bytes);
  }
}

}  // namespace stowtable
