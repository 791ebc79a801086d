// TensorFlow looks for a key with hash h in rows h, h + 1, h + 3, h + 6, ...
// modulo the row count, a power of two, and stops at the key or at an empty
// row. Step t is at offset t(t + 1) / 2, and the steps visit each row once.

#include "ops/buckets.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "base/status.h"
#include "ops/tensor.h"
#include "schema/key_dtype.h"

namespace stowtable::ops {
namespace {

// MurmurHash64A, with TensorFlow's seed.
uint64_t HashString(std::string_view text) {
  constexpr uint64_t kMultiplier = 0xC6A4A7935BD1E995;
  const auto stir = [](uint64_t x) { return x ^ (x >> 47); };
  uint64_t hash = 0xDECAFCAFFE ^ (text.size() * kMultiplier);
  for (; text.size() >= 8; text.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, text.data(), 8);
    hash = (hash ^ (stir(word * kMultiplier) * kMultiplier)) * kMultiplier;
  }
  if (!text.empty()) {
    uint64_t tail = 0;
    std::memcpy(&tail, text.data(), text.size());
    hash = (hash ^ tail) * kMultiplier;
  }
  return stir(stir(hash) * kMultiplier);
}

uint64_t HashElement(Elements key, size_t i) {
  if (key.dtype() == DType::kString) return HashString(key.string(i));
  return WithIntegerKey(key.dtype(), [&]<typename Key>(Key) {
    return static_cast<uint64_t>(static_cast<const Key*>(key.data())[i]);
  });
}

// Some total order of keys of one dtype and size.
int CompareKeys(Elements a, Elements b) {
  if (a.dtype() != DType::kString) {
    return std::memcmp(a.data(), b.data(), a.size() * DTypeSize(a.dtype()));
  }
  int order = 0;
  for (size_t i = 0; order == 0 && i < a.size(); ++i) {
    order = a.string(i).compare(b.string(i));
  }
  return order;
}

// Which sentinel the key is, or null.
const char* SentinelName(Elements key, const DenseAttrs& dense) {
  if (CompareKeys(key, dense.empty_key.elements) == 0) return "empty_key";
  if (CompareKeys(key, dense.deleted_key.elements) == 0) return "deleted_key";
  return nullptr;
}

// The step that is `offset` rows from home. Walking there could take as many
// steps as there are rows, so this solves t(t + 1) = 2 offset modulo 2 rows a
// bit at a time. That gives the even root; the other is its complement.
uint64_t StepAtOffset(uint64_t offset, uint64_t rows) {
  uint64_t step = 0;
  for (uint64_t bit = 2; bit <= rows; bit *= 2) {
    step |= (step * (step + 1) - 2 * offset) & bit;
  }
  return std::min(step, 2 * rows - 1 - step);
}

// Of the rows that are not sentinels, one for each key: the first in its probe
// sequence, or if the row count allows no such sequence, the lowest.
struct DistinctRows {
  std::vector<size_t> rows;  // ascending
  size_t repeats = 0;
};

DistinctRows FindDistinctRows(Elements keys, const DenseAttrs& dense) {
  struct Candidate {
    uint64_t hash;
    size_t row;
  };
  const size_t width = dense.empty_key.elements.size();
  const size_t count = keys.size() / width;
  const auto key = [&](size_t row) { return keys.Slice(row * width, width); };
  const auto step = [count](const Candidate& c) -> uint64_t {
    if (!std::has_single_bit(count)) return c.row;
    return StepAtOffset(c.row - c.hash, count);
  };
  std::vector<Candidate> candidates;
  for (size_t row = 0; row < count; ++row) {
    if (SentinelName(key(row), dense) != nullptr) continue;
    candidates.push_back({BucketHash(key(row)), row});
  }
  std::ranges::sort(candidates, [&](const Candidate& a, const Candidate& b) {
    if (a.hash != b.hash) return a.hash < b.hash;
    const int order = CompareKeys(key(a.row), key(b.row));
    return order != 0 ? order < 0 : step(a) < step(b);
  });
  DistinctRows distinct;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (i > 0 && candidates[i - 1].hash == candidates[i].hash &&
        CompareKeys(key(candidates[i - 1].row), key(candidates[i].row)) == 0) {
      ++distinct.repeats;
    } else {
      distinct.rows.push_back(candidates[i].row);
    }
  }
  std::ranges::sort(distinct.rows);
  return distinct;
}

void CopyToRow(Elements from, Array& to, size_t row) {
  if (from.dtype() == DType::kString) {
    for (size_t i = 0; i < from.size(); ++i) {
      to.as<std::string>()[row * from.size() + i] = from.string(i);
    }
    return;
  }
  const size_t bytes = from.size() * DTypeSize(from.dtype());
  std::copy_n(static_cast<const char*>(from.data()), bytes,
              static_cast<char*>(to.data()) + row * bytes);
}

absl::StatusOr<int64_t> CountBuckets(int64_t entries, const DenseAttrs& dense) {
  // The factor is below 1, which leaves the empty row that ends a search.
  for (int64_t buckets = dense.initial_num_buckets; buckets <= kMaxBuckets;
       buckets *= 2) {
    if (static_cast<double>(entries) <=
        static_cast<double>(buckets) * dense.max_load_factor) {
      return buckets;
    }
  }
  return Invalid("{} entries at a load factor of {} need more than {} buckets",
                 entries, dense.max_load_factor, kMaxBuckets);
}

void PlaceEntries(Elements keys, Elements values, Entries& buckets) {
  const auto count = static_cast<size_t>(buckets.keys.shape[0]);
  const auto key_width = static_cast<size_t>(buckets.keys.shape[1]);
  const auto value_width = static_cast<size_t>(buckets.values.shape[1]);
  std::vector<bool> used(count);
  // Where each home's sequence left off. Integers hash to themselves, so
  // strided keys share a home, and starting over would take quadratic time.
  std::vector<uint32_t> next_step(count);
  for (size_t i = 0; i < keys.size() / key_width; ++i) {
    const Elements key = keys.Slice(i * key_width, key_width);
    const size_t home = BucketHash(key) % count;
    size_t row = 0;
    do {
      const uint64_t step = next_step[home]++;
      row = (home + step * (step + 1) / 2) % count;
    } while (used[row]);
    used[row] = true;
    CopyToRow(key, buckets.keys.elements, row);
    CopyToRow(values.Slice(i * value_width, value_width),
              buckets.values.elements, row);
  }
}

// That there are as many values as keys, whose shape is [n] + `key_shape`.
absl::Status CheckEntries(const Entries& entries, const Shape& key_shape) {
  const auto& [keys, values] = entries;
  RETURN_IF_ERROR(CheckTensor("values", values, values.elements.dtype()));
  if (values.shape.empty()) return Invalid("values must have rank 1 or more");
  return CheckTensor("keys", keys, keys.elements.dtype(),
                     Concat({values.shape[0]}, key_shape));
}

bool AnyEmptyBucket(Elements keys, const DenseAttrs& dense) {
  const Array& empty = dense.empty_key.elements;
  for (size_t at = 0; at < keys.size(); at += empty.size()) {
    if (Array(keys.Slice(at, empty.size())) == empty) return true;
  }
  return false;
}

}  // namespace

absl::Status CheckSentinels(const DenseAttrs& dense, DType key_dtype) {
  RETURN_IF_ERROR(CheckTensor("empty_key", dense.empty_key, key_dtype));
  RETURN_IF_ERROR(CheckKeyDType(key_dtype));
  RETURN_IF_ERROR(CheckTensor("deleted_key", dense.deleted_key, key_dtype,
                              dense.empty_key.shape));
  if (dense.empty_key == dense.deleted_key) {
    return Invalid("empty_key and deleted_key must differ in some element");
  }
  return absl::OkStatus();
}

absl::Status CheckDenseAttrs(const DenseAttrs& dense, DType key_dtype) {
  RETURN_IF_ERROR(CheckSentinels(dense, key_dtype));
  const int64_t buckets = dense.initial_num_buckets;
  if (buckets < 4 || buckets > kMaxBuckets ||
      !std::has_single_bit(static_cast<uint64_t>(buckets))) {
    return Invalid(
        "initial_num_buckets must be a power of two from 4 to {}, not {}",
        kMaxBuckets, buckets);
  }
  if (!(dense.max_load_factor > 0 && dense.max_load_factor < 1)) {
    return Invalid("max_load_factor must lie between 0 and 1, not {}",
                   dense.max_load_factor);
  }
  return absl::OkStatus();
}

absl::Status RefuseSentinels(Elements keys, const DenseAttrs& dense) {
  const size_t width = dense.empty_key.elements.size();
  for (size_t i = 0; i < keys.size() / width; ++i) {
    if (const char* name = SentinelName(keys.Slice(i * width, width), dense)) {
      return Invalid("the key at index {} is the table's {}", i, name);
    }
  }
  return absl::OkStatus();
}

uint64_t BucketHash(Elements key) {
  if (key.size() == 1) return HashElement(key, 0);
  uint64_t hash = 0;
  for (size_t i = 0; i < key.size(); ++i) {
    hash ^=
        HashElement(key, i) + 0x9E3779B97F4A7800 + (hash << 10) + (hash >> 4);
  }
  return hash;
}

absl::StatusOr<Entries> LiveBuckets(Elements keys, Elements values,
                                    size_t value_width,
                                    const DenseAttrs& dense) {
  const size_t key_width = dense.empty_key.elements.size();
  const auto [rows, repeats] = FindDistinctRows(keys, dense);
  // TensorFlow never fills its arrays, so theirs hold one sentinel or another.
  // And a key that it stored twice is rare, whereas empty buckets are many.
  const size_t buckets = keys.size() / key_width;
  const bool no_sentinel = repeats > 0 && rows.size() + repeats == buckets;
  if (no_sentinel ||
      (repeats > 2 && repeats >= buckets / 8 && !AnyEmptyBucket(keys, dense))) {
    return Invalid(
        "keys repeat and none is empty_key: these buckets were written with "
        "other sentinels");
  }
  const auto count = static_cast<int64_t>(rows.size());
  Entries live{
      {Array(keys.dtype()), Concat({count}, dense.empty_key.shape)},
      {Array(values.dtype()), {count, static_cast<int64_t>(value_width)}}};
  for (const size_t row : rows) {
    live.keys.elements.Append(keys.Slice(row * key_width, key_width));
    live.values.elements.Append(values.Slice(row * value_width, value_width));
  }
  return live;
}

absl::StatusOr<Entries> ToBuckets(const Entries& entries,
                                  const DenseAttrs& dense) {
  return CatchAsStatus([&]() -> absl::StatusOr<Entries> {
    const Array& keys = entries.keys.elements;
    const Array& values = entries.values.elements;
    RETURN_IF_ERROR(CheckDenseAttrs(dense, keys.dtype()));
    RETURN_IF_ERROR(CheckEntries(entries, dense.empty_key.shape));
    RETURN_IF_ERROR(RefuseSentinels(keys, dense));
    if (FindDistinctRows(keys, dense).repeats > 0) {
      return Invalid("the keys of a dense table must be distinct");
    }
    ASSIGN_OR_RETURN(const int64_t count,
                     CountBuckets(entries.keys.shape[0], dense));
    const auto key_width =
        static_cast<int64_t>(dense.empty_key.elements.size());
    const int64_t value_width =
        Product(std::span(entries.values.shape).subspan(1)).value_or(INT64_MAX);
    Entries buckets;
    ASSIGN_OR_RETURN(buckets.values,
                     Zeros(values.dtype(), {count, value_width}));
    ASSIGN_OR_RETURN(buckets.keys, Zeros(keys.dtype(), {count, key_width}));
    for (int64_t row = 0; row < count; ++row) {
      CopyToRow(dense.empty_key.elements, buckets.keys.elements, row);
    }
    PlaceEntries(keys, values, buckets);
    return buckets;
  });
}

absl::StatusOr<Entries> FromBuckets(const Entries& buckets,
                                    const DenseAttrs& dense) {
  return CatchAsStatus([&]() -> absl::StatusOr<Entries> {
    const auto& [keys, values] = buckets;
    RETURN_IF_ERROR(CheckSentinels(dense, keys.elements.dtype()));
    if (values.shape.size() != 2) {
      return Invalid("the values of buckets must have rank 2, not the shape {}",
                     DescribeShape(values.shape));
    }
    const auto key_width =
        static_cast<int64_t>(dense.empty_key.elements.size());
    RETURN_IF_ERROR(CheckEntries(buckets, {key_width}));
    return LiveBuckets(keys.elements, values.elements, values.shape[1], dense);
  });
}

}  // namespace stowtable::ops
