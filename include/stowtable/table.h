// Table<K, V>: AnyTable with its dtypes checked at compile time, and the calls
// of a plain map. any_table.h states thread safety, durability and errors.

#ifndef STOWTABLE_TABLE_H_
#define STOWTABLE_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "stowtable/any_table.h"
#include "stowtable/types.h"

namespace stowtable {
namespace internal {

// std::vector<bool> has no span, so bools are bytes.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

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
  Input(std::initializer_list<One> list) : elements_(list) {}
  template <typename U>
  requires std::is_convertible_v<const U&, One> Input(const U& value)
      : one_(static_cast<One>(value)), elements_(kDTypeOf<One>, &one_, 1) {}
  operator Elements() const { return elements_; }
  // NOLINTEND(google-explicit-constructor)
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

 private:
  One one_{};
  Elements elements_;
};

absl::Status CheckDTypes(const TableOptions& table, DType key, DType value);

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

// K is int32_t, int64_t or std::string, and V any type with a DType. Shapes are
// options of the table. Keys and values are passed as vectors, arrays, spans,
// braced lists or single elements.
template <typename K, typename V>
class Table : public AnyTable {
  static_assert(std::is_same_v<K, int32_t> || std::is_same_v<K, int64_t> ||
                std::is_same_v<K, std::string>);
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
    return AnyTable::Find(keys, default_value, out, found);
  }
  absl::Status Insert(Keys keys, Values values,
                      const WriteOptions& options = {}) const {
    return AnyTable::Insert(keys, values, options);
  }
  absl::Status Remove(Keys keys, const WriteOptions& options = {}) const {
    return AnyTable::Remove(keys, options);
  }
  absl::Status Replace(Keys keys, Values values) const {
    return AnyTable::Replace(keys, values);
  }
  absl::Status Accumulate(Keys keys, Values deltas,
                          const WriteOptions& options = {}) const {
    return AnyTable::Accumulate(keys, deltas, options);
  }
  absl::Status FindOrInsert(Keys keys, Values default_value, Out out,
                            std::span<uint8_t> found = {},
                            const WriteOptions& options = {}) const {
    return AnyTable::FindOrInsert(keys, default_value, out, found, options);
  }
  absl::Status AssignIds(Keys keys, std::span<int64_t> ids,
                         const WriteOptions& options = {}) const {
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
    internal::Stored<V> value{};
    absl::StatusOr<bool> found = Get(key, {&value, 1});
    if (!found.ok()) return found.status();
    if (!*found) return std::optional<V>();
    return std::optional<V>(std::move(value));
  }
  absl::Status Put(Keys key, Values value) const { return Insert(key, value); }
  absl::Status Erase(Keys key) const { return Remove(key); }
  using AnyTable::Contains;
  absl::StatusOr<bool> Contains(Keys key) const {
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
  RowRange<K, V> Rows() const { return RowRange<K, V>(Export()); }

 private:
  explicit Table(AnyTable table) : AnyTable(std::move(table)) {}
};

}  // namespace stowtable

#endif  // STOWTABLE_TABLE_H_
