#include "base/hash.h"

#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace stowtable {

uint64_t Hash(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t RandomId() {
  uint64_t id = 0;
  // A request this small fails only if a signal arrives during early boot.
  while (::getrandom(&id, sizeof id, 0) != sizeof id || id == 0) {
  }
  return id;
}

}  // namespace stowtable
