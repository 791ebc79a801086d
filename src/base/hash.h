#pragma once

#include <cstdint>
#include <string_view>

namespace stowtable {

// XXH3, 64 bits. The same in every process and release, so it may be stored.
uint64_t Hash(std::string_view bytes, uint64_t seed = 0);

// One to one, and the high bits depend on all. It may change, so it is not for
// anything stored.
inline uint64_t Scramble(uint64_t word) {
  word = (word ^ word >> 32) * 0xd6e8feb86659fd93;
  return (word ^ word >> 32) * 0xd6e8feb86659fd93;
}

// From the kernel, so that forked and restarted processes never agree. Not 0.
uint64_t RandomId();

}  // namespace stowtable
