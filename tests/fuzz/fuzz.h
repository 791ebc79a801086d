// What a fuzz target defines. CMakeLists.txt builds it in either of two ways.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

// Returns 0, or dies.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace stowtable::test {

// Sound inputs to start from. Code makes them, so they follow the formats.
std::vector<std::string> FuzzSeeds();

inline void Require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

}  // namespace stowtable::test
