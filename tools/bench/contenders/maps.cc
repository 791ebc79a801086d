// The peers that live in memory. Widths are template arguments, so that copying
// a value is a few inlined moves, as in a program written for one table.

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/version.hpp>
#include <cstring>
#include <new>
#include <type_traits>

#include "absl/container/flat_hash_map.h"
#include "bench/contenders/contender.h"
#include "bench/must.h"
#include "bench/probes.h"

namespace stowtable::bench {
namespace {

// Keys between a prefetch and its use.
constexpr size_t kPrefetchDistance = 16;
constexpr size_t kCacheLineBytes = 64;

template <typename T>
struct HugePageAllocator {
  using value_type = T;
  HugePageAllocator() = default;
  template <typename U>
  explicit HugePageAllocator(const HugePageAllocator<U>&) {}
  bool operator==(const HugePageAllocator&) const = default;

  // NOLINTBEGIN(readability-identifier-naming): the standard's names.
  T* allocate(size_t count) {
    void* memory = mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t count) {
    munmap(memory, count * sizeof(T));
  }
  // NOLINTEND(readability-identifier-naming)
};

template <typename Map>
std::shared_ptr<const Map> FillMap(const Dataset& data) {
  auto map = std::make_shared<Map>();
  map->reserve(data.rows);
  for (int64_t row = 0; row < data.rows; ++row) {
    if constexpr (std::is_same_v<typename Map::key_type, std::string>) {
      FillValue(row, 0, (*map)[StringKey(row)]);
    } else {
      FillValue(row, 0, (*map)[IntegerKey(data.keys, row)]);
    }
  }
  return map;
}

// From the last element down: where a value straddles cache lines, the one that
// this leaves out is the one that holds its key.
template <size_t kWidth>
[[gnu::always_inline]] inline void Prefetch(
    const std::array<float, kWidth>& value) {
  for (size_t back = 0; back < kWidth;
       back += kCacheLineBytes / sizeof(float)) {
    __builtin_prefetch(&value[kWidth - 1 - back]);
  }
}

// Returns the end of what it wrote.
template <typename Value>
float* CopyOrZero(const Value* value, float* to) {
  if (value != nullptr) {
    std::memcpy(to, value, sizeof(Value));
  } else {
    std::memset(to, 0, sizeof(Value));
  }
  return to + std::tuple_size_v<Value>;
}

template <typename Map>
class LoopFinder final : public Finder {
 public:
  explicit LoopFinder(std::shared_ptr<const Map> map) : map_(std::move(map)) {}

  void Find(const Array& keys, std::span<float> out) const override {
    const Map& map = *map_;
    float* to = out.data();
    for (const auto& key : keys.as<typename Map::key_type>()) {
      const auto it = map.find(key);
      to = CopyOrZero(it == map.end() ? nullptr : &it->second, to);
    }
  }

 private:
  std::shared_ptr<const Map> map_;
};

// The map's own prefetch reaches only the start of a slot, so the copies wait
// for a second pass. That was the fastest arrangement we found.
template <typename Map>
class PrefetchingFinder final : public Finder {
 public:
  explicit PrefetchingFinder(std::shared_ptr<const Map> map)
      : map_(std::move(map)) {}

  void Find(const Array& array, std::span<float> out) const override {
    using Value = typename Map::mapped_type;
    const auto keys = array.as<typename Map::key_type>();
    const Map& map = *map_;
    std::vector<const Value*> values(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) {
      if (i + kPrefetchDistance < keys.size()) {
        map.prefetch(keys[i + kPrefetchDistance]);
      }
      if (const auto it = map.find(keys[i]); it != map.end()) {
        values[i] = &it->second;
        Prefetch(it->second);
      }
    }
    float* to = out.data();
    for (const Value* value : values) to = CopyOrZero(value, to);
  }

 private:
  std::shared_ptr<const Map> map_;
};

template <typename Value>
class GatherFinder final : public Finder {
 public:
  explicit GatherFinder(const Dataset& data) : values_(data.rows) {
    for (int64_t row = 0; row < data.rows; ++row) {
      FillValue(row, 0, values_[row]);
    }
  }

  void Find(const Array& keys, std::span<float> out) const override {
    // Narrow rows need more of them in flight to keep the memory busy.
    constexpr size_t kAhead =
        sizeof(Value) > kCacheLineBytes ? kPrefetchDistance : 64;
    const auto rows = keys.as<int64_t>();
    const Value* values = values_.data();
    float* to = out.data();
    for (size_t i = 0; i < rows.size(); ++i, to += std::tuple_size_v<Value>) {
      if (i + kAhead < rows.size()) Prefetch(values[rows[i + kAhead]]);
      std::memcpy(to, values + rows[i], sizeof(Value));
    }
  }

 private:
  std::vector<Value, HugePageAllocator<Value>> values_;
};

template <typename Map>
AbseilMap BothLoops(const Dataset& data) {
  const auto map = FillMap<Map>(data);
  return {std::make_shared<LoopFinder<Map>>(map),
          std::make_shared<PrefetchingFinder<Map>>(map)};
}

using StandardValue = std::array<float, kStandardWidth>;

// Calls `make` with a key and a value of the dataset's types.
template <typename Make>
auto WithTypes(const Dataset& data, const Make& make) {
  if (data.keys == Keys::kStrings) return make(std::string(), StandardValue());
  if (data.width == 1) return make(int64_t(), std::array<float, 1>());
  if (data.width == 64) return make(int64_t(), std::array<float, 64>());
  Require(data.width == kStandardWidth, "no map has this width");
  return make(int64_t(), StandardValue());
}

}  // namespace

AbseilMap MakeAbseilMap(const Dataset& data) {
  return WithTypes(data, [&]<typename K, typename V>(const K&, const V&) {
    return BothLoops<absl::flat_hash_map<K, V>>(data);
  });
}

AbseilMap MakeAbseilMapOnHugePages(const Dataset& data) {
  using Plain = absl::flat_hash_map<int64_t, StandardValue>;
  return BothLoops<absl::flat_hash_map<int64_t, StandardValue, Plain::hasher,
                                       Plain::key_equal,
                                       HugePageAllocator<Plain::value_type>>>(
      data);
}

double SecondsToFillAbseilMap(const Dataset& data) {
  absl::flat_hash_map<int64_t, StandardValue> map;
  double seconds = SecondsFor([&] { map.reserve(data.rows); });
  Batch batch(data);
  for (int64_t first = 0; first < data.rows; first += kBatchRows) {
    batch.SetRows(Consecutive(first, std::min(kBatchRows, data.rows - first)),
                  0);
    seconds += SecondsFor([&] {
      const float* from = batch.values().data();
      for (const int64_t key : batch.keys().as<int64_t>()) {
        std::memcpy(map[key].data(), from, sizeof(StandardValue));
        from += kStandardWidth;
      }
    });
  }
  Require(std::ssize(map) == data.rows, "the map has a wrong size");
  return seconds;
}

std::shared_ptr<const Finder> MakeBoostMap(const Dataset& data) {
  return WithTypes(data, [&]<typename K, typename V>(const K&, const V&) {
    using Map = boost::unordered_flat_map<K, V>;
    return std::shared_ptr<const Finder>(
        std::make_shared<LoopFinder<Map>>(FillMap<Map>(data)));
  });
}

std::shared_ptr<const Finder> MakeGather(const Dataset& data) {
  return WithTypes(data, [&]<typename K, typename V>(const K&, const V&) {
    return std::shared_ptr<const Finder>(
        std::make_shared<GatherFinder<V>>(data));
  });
}

std::string DescribeMaps() {
  return fmt::format("abseil {}, Boost {}.{}", ABSL_LTS_RELEASE_VERSION,
                     BOOST_VERSION / 100000, BOOST_VERSION / 100 % 1000);
}

}  // namespace stowtable::bench
