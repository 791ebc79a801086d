// Table<K, V>: AnyTable with its dtypes checked at compile time, and the calls
// of a plain map. any_table.h states thread safety, durability and errors.

#ifndef STOWTABLE_TABLE_H_
#define STOWTABLE_TABLE_H_

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "stowtable/any_table.h"
#include "stowtable/types.h"

namespace stowtable {
namespace internal {

// std::vector<bool> has no span, so bools are bytes.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

// Whether converting `value` to the integer type T keeps it.
template <typename T, typename U>
bool Fits(U value) {
  if constexpr (std::is_floating_point_v<U>) {
    // Both bounds are powers of two, and so exact. NaN fails each comparison.
    constexpr T kHalf = std::numeric_limits<T>::max() / 2 + 1;
    return value >= static_cast<U>(std::numeric_limits<T>::min()) &&
           value < 2 * static_cast<U>(kHalf) &&
           static_cast<U>(static_cast<T>(value)) == value;
  } else {
    const auto narrow = static_cast<T>(value);
    return static_cast<U>(narrow) == value && (narrow > 0) == (value > 0);
  }
}

// A T made from whatever converts to one, and the number if it does not fit.
template <typename T>
struct Converted {
  Converted() = default;
  template <typename U,
            typename = std::enable_if_t<std::is_convertible_v<const U&, T>>>
  Converted(const U& from) {  // NOLINT(google-explicit-constructor)
    // Unary plus finds the number behind an enum or a class such as
    // std::atomic.
    if constexpr (std::is_integral_v<T> && requires {
                    requires std::is_arithmetic_v<decltype(+from)>;
                  }) {
      if (!Fits<T>(+from)) {
        misfit = static_cast<long double>(+from);
        subtracts = std::is_unsigned_v<T> &&
                    std::is_integral_v<decltype(+from)> && Fits<T>(-*misfit);
        if (!subtracts) return;
      }
    }
    value = static_cast<T>(from);
  }

  T value{};
  std::optional<long double> misfit;
  // It is negative, and adding `value` takes it away, since unsigned sums wrap.
  bool subtracts = false;
};

absl::Status DoesNotFit(long double number, const char* role, DType dtype);

// A parameter that takes elements of T as a range, a braced list or one value.
template <typename T>
class Input {
  using One = std::conditional_t<std::is_same_v<T, std::string>,
                                 std::string_view, Stored<T>>;

 public:
  // NOLINTBEGIN(google-explicit-constructor)
  template <ElementRange R>
  requires(kDTypeOf<std::ranges::range_value_t<R>> == kDTypeOf<Stored<T>>)
      Input(const R& range)
      : elements_(range) {}
  Input(std::initializer_list<One> list) requires(!std::is_integral_v<T>)
      : elements_(list) {}
  // GCC only warns of narrowing in a braced list.
  Input(std::initializer_list<Converted<One>> list) requires
      std::is_integral_v<T> {
    for (const Converted<One>& element : list) {
      listed_.push_back(element.value);
      if (element.misfit && (!one_.misfit || one_.subtracts)) one_ = element;
    }
    elements_ = listed_;
  }
  template <typename U>
  requires std::is_convertible_v<const U&, One> Input(const U& value)
      : one_(value), elements_(kDTypeOf<One>, &one_.value, 1) {}
  operator Elements() const { return elements_; }
  // NOLINTEND(google-explicit-constructor)
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  absl::Status Check(const char* role) const {
    return one_.misfit ? DoesNotFit(*one_.misfit, role, kDTypeOf<T>)
                       : absl::OkStatus();
  }
  absl::Status CheckDelta() const {
    return one_.subtracts ? absl::OkStatus() : Check("delta");
  }

 private:
  Converted<One> one_;
  std::vector<One> listed_;
  Elements elements_;
};

absl::Status CheckDTypes(const TableOptions& table, DType key, DType value);

// Get from the cache alone, for a table with such keys and values of numbers.
Presence GetCached(const AnyTable& table, int64_t key, void* out, size_t bytes,
                   uint32_t reader);
Presence GetCached(const AnyTable& table, uint64_t key, void* out, size_t bytes,
                   uint32_t reader);
Presence GetCached(const AnyTable& table, int32_t key, void* out, size_t bytes,
                   uint32_t reader);

}  // namespace internal

// A cursor's rows for range-for, once through. An error ends the loop early, so
// look at status() afterwards:
//
//   auto rows = table.Rows();
//   for (auto [key, value] : rows) Use(key[0], value);
//   return rows.status();
template <typename K, typename V>
class RowRange {
 public:
  // Valid until the loop moves on. A scalar is a span of one element.
  struct Row {
    std::span<const K> key;
    std::span<const internal::Stored<V>> value;
  };

  class Iterator {
   public:
    using difference_type = std::ptrdiff_t;
    using value_type = Row;
    explicit Iterator(RowRange* range) : range_(range) {}
    Row operator*() const { return range_->Current(); }
    Iterator& operator++() {
      if (++range_->at_ == range_->count_) range_->Fetch();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const {
      return range_->count_ == 0;
    }

   private:
    RowRange* range_;
  };

  explicit RowRange(absl::StatusOr<Cursor> cursor)
      : cursor_(std::move(cursor)) {
    Fetch();
  }
  // Not on a temporary, whose status() nobody could read.
  Iterator begin() & { return Iterator(this); }
  std::default_sentinel_t end() const { return {}; }
  absl::Status status() const { return cursor_.status(); }

 private:
  void Fetch() {
    at_ = count_ = 0;
    if (!cursor_.ok()) return;
    absl::StatusOr<size_t> count = cursor_->Next(keys_, values_);
    if (count.ok()) {
      count_ = *count;
    } else {
      cursor_ = count.status();
    }
  }
  Row Current() const {
    const size_t k = keys_.size() / count_;
    const size_t v = values_.size() / count_;
    return {keys_.as<K>().subspan(at_ * k, k),
            values_.as<internal::Stored<V>>().subspan(at_ * v, v)};
  }

  absl::StatusOr<Cursor> cursor_;
  Array keys_;
  Array values_;
  size_t at_ = 0;
  size_t count_ = 0;
};

// K is int32_t, int64_t, uint64_t or std::string, and V any type with a DType.
// Shapes are options of the table. Keys and values are passed as vectors,
// arrays, spans, braced lists or single elements. In the last two, a number
// that is to become an integer and would change is INVALID_ARGUMENT.
template <typename K, typename V>
class Table : public AnyTable {
  static_assert(std::is_same_v<K, int32_t> || std::is_same_v<K, int64_t> ||
                std::is_same_v<K, uint64_t> || std::is_same_v<K, std::string>);
  static_assert(kDTypeOf<V> != DType{} && !std::is_same_v<V, std::string_view>);
  using Keys = const internal::Input<K>&;
  using Values = const internal::Input<V>&;
  using Out = std::span<internal::Stored<V>>;

 public:
  // INVALID_ARGUMENT, showing both, if the table has other dtypes.
  static absl::StatusOr<Table> From(absl::StatusOr<AnyTable> table) {
    if (!table.ok()) return table.status();
    absl::Status same =
        internal::CheckDTypes(table->options(), kDTypeOf<K>, kDTypeOf<V>);
    if (!same.ok()) return same;
    return Table(*std::move(table));
  }

  absl::Status Find(Keys keys, Values default_value, Out out,
                    std::span<uint8_t> found = {}) const {
    if (absl::Status fits = Check(keys, default_value); !fits.ok()) return fits;
    return AnyTable::Find(keys, default_value, out, found);
  }
  absl::Status Insert(Keys keys, Values values,
                      const WriteOptions& options = {}) const {
    if (absl::Status fits = Check(keys, values); !fits.ok()) return fits;
    return AnyTable::Insert(keys, values, options);
  }
  absl::Status Remove(Keys keys, const WriteOptions& options = {}) const {
    if (absl::Status fits = Check(keys); !fits.ok()) return fits;
    return AnyTable::Remove(keys, options);
  }
  absl::Status Replace(Keys keys, Values values) const {
    if (absl::Status fits = Check(keys, values); !fits.ok()) return fits;
    return AnyTable::Replace(keys, values);
  }
  absl::Status Accumulate(Keys keys, Values deltas,
                          const WriteOptions& options = {}) const {
    if (absl::Status fits = Check(keys); !fits.ok()) return fits;
    if (absl::Status fits = deltas.CheckDelta(); !fits.ok()) return fits;
    return AnyTable::Accumulate(keys, deltas, options);
  }
  absl::Status FindOrInsert(Keys keys, Values default_value, Out out,
                            std::span<uint8_t> found = {},
                            const WriteOptions& options = {}) const {
    if (absl::Status fits = Check(keys, default_value); !fits.ok()) return fits;
    return AnyTable::FindOrInsert(keys, default_value, out, found, options);
  }
  absl::Status AssignIds(Keys keys, std::span<int64_t> ids,
                         const WriteOptions& options = {}) const {
    if (absl::Status fits = Check(keys); !fits.ok()) return fits;
    return AnyTable::AssignIds(keys, ids, options);
  }

  // One key at a time. Each Put and Erase is a write of its own.

  // Whether the key is there. If not, `out` is zeros or empty strings.
  absl::StatusOr<bool> Get(Keys key, Out out) const {
    uint8_t found = 0;
    absl::Status status = Find(key, V{}, out, {&found, 1});
    if (!status.ok()) return status;
    return found != 0;
  }
  // For values of one element.
  absl::StatusOr<std::optional<V>> Get(Keys key) const {
    return GetScalar(key);
  }
  // The same two, but quicker, as a K needs no check.
  template <std::same_as<K> Key>
  requires std::is_integral_v<Key> absl::StatusOr<bool> Get(Key key, Out out)
  const {
    if constexpr (!std::is_same_v<V, std::string>) {
      const internal::Presence presence = internal::GetCached(
          *this, key, out.data(), out.size_bytes(), internal::reader_number);
      if (presence == internal::Presence::kPresent) [[likely]]
        return true;
      if (presence == internal::Presence::kAbsent) {
        std::fill(out.begin(), out.end(), V{});
        return false;
      }
    }
    return Get(internal::Input<K>(key), out);
  }
  template <std::same_as<K> Key>
  requires std::is_integral_v<Key> absl::StatusOr<std::optional<V>> Get(Key key)
  const { return GetScalar(key); }
  absl::Status Put(Keys key, Values value) const { return Insert(key, value); }
  absl::Status Erase(Keys key) const { return Remove(key); }
  using AnyTable::Contains;
  absl::StatusOr<bool> Contains(Keys key) const {
    if (absl::Status fits = Check(key); !fits.ok()) return fits;
    uint8_t found = 0;
    absl::Status status = AnyTable::Contains(key, {&found, 1});
    if (!status.ok()) return status;
    return found != 0;
  }
  absl::StatusOr<bool> empty() const {
    absl::StatusOr<int64_t> size = Size();
    if (!size.ok()) return size.status();
    return *size == 0;
  }
  RowRange<K, V> Rows(const CursorOptions& options = {}) const {
    return RowRange<K, V>(Export(options));
  }

 private:
  explicit Table(AnyTable table) : AnyTable(std::move(table)) {}

  template <typename Key>
  absl::StatusOr<std::optional<V>> GetScalar(const Key& key) const {
    internal::Stored<V> value{};
    absl::StatusOr<bool> found = Get(key, {&value, 1});
    if (!found.ok()) return found.status();
    if (!*found) return std::optional<V>();
    return std::optional<V>(std::move(value));
  }

  static absl::Status Check(Keys keys) { return keys.Check("key"); }
  static absl::Status Check(Keys keys, Values values) {
    absl::Status status = Check(keys);
    return status.ok() ? values.Check("value") : status;
  }
};

}  // namespace stowtable

#endif  // STOWTABLE_TABLE_H_
