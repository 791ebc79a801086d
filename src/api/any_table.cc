// AnyTable's reads. Its writes are in writes.cc.

#include "stowtable/any_table.h"

#include <cmath>
#include <functional>

#include "base/status.h"
#include "stowtable/table.h"
#include "view/table_handle.h"

namespace stowtable {

Status internal::CheckDTypes(const TableOptions& table, DType key,
                             DType value) {
  if (table.key_dtype == key && table.value_dtype == value) {
    return OkStatus();
  }
  return Invalid("{} is {}, not {} -> {}", Describe(table.name()),
                 DescribeType(table), DTypeName(key), DTypeName(value));
}

Status internal::DoesNotFit(long double number, const char* role, DType dtype) {
  // A long double holds every 64-bit integer.
  const bool is_integer =
      std::abs(number) <= 0x1p64L && std::trunc(number) == number;
  return Invalid("the {} {} does not fit in {}", role,
                 is_integer ? fmt::format("{:.0f}", number)
                            : fmt::format("{}", static_cast<double>(number)),
                 DTypeName(dtype));
}

const TableOptions& AnyTable::options() const { return handle_->options(); }

namespace {

template <typename Key>
Presence GetByWord(const AnyTable& table, Key key, void* out, size_t bytes,
                   uint32_t reader) {
  const internal::TableHandle& handle = internal::Access::HandleOf(table);
  return handle.find_word(handle, Codec::EncodeWord(key),
                          static_cast<char*>(out), bytes, reader);
}

// Asks the cache alone, about a key that Codec::IsOneKey has passed.
[[gnu::always_inline]] inline Presence FindOneKey(
    const internal::TableHandle& handle, Elements key, void* value) {
  uint64_t word = 0;
  const std::string_view bytes = Codec::EncodeOneKey(key, word);
  if (bytes.size() > kMaxKeyBytes) return Presence::kUnknown;
  return handle.FindOne(bytes, static_cast<char*>(value));
}

// Apart, so that the way of one key does not pay for its frame.
[[gnu::noinline]] Status FindKeys(const internal::TableHandle& handle,
                                  const Elements& keys,
                                  const Elements& default_value,
                                  const MutableElements& out,
                                  std::span<uint8_t> found) {
  return CatchAsStatus([&] {
    return handle.codec().Find(
        keys, default_value, out, found,
        std::bind_front(&internal::TableHandle::Find, &handle));
  });
}

}  // namespace

Presence internal::GetCached(const AnyTable& table, int64_t key, void* out,
                             size_t bytes, uint32_t reader) {
  return GetByWord(table, key, out, bytes, reader);
}

Presence internal::GetCached(const AnyTable& table, uint64_t key, void* out,
                             size_t bytes, uint32_t reader) {
  return GetByWord(table, key, out, bytes, reader);
}

Presence internal::GetCached(const AnyTable& table, int32_t key, void* out,
                             size_t bytes, uint32_t reader) {
  return GetByWord(table, key, out, bytes, reader);
}

Status AnyTable::Find(Elements keys, Elements default_value,
                      MutableElements out, std::span<uint8_t> found) const {
  const Codec& codec = handle_->codec();
  if (codec.IsOneKey(keys) && codec.IsOneValue(out.dtype(), out.size()) &&
      default_value.dtype() == out.dtype() &&
      (default_value.size() == 1 || default_value.size() == out.size()) &&
      found.size() <= 1) {
    const Presence presence = FindOneKey(*handle_, keys, out.data());
    if (presence != Presence::kUnknown) {
      const uint8_t is_there = presence == Presence::kPresent ? 1 : 0;
      if (!found.empty()) found[0] = is_there;
      if (is_there == 0) codec.FillDefaults({&is_there, 1}, default_value, out);
      return OkStatus();
    }
  }
  return FindKeys(*handle_, keys, default_value, out, found);
}

Status AnyTable::Contains(Elements keys, std::span<uint8_t> found) const {
  if (handle_->codec().IsOneKey(keys) && found.size() == 1) {
    const Presence presence = FindOneKey(*handle_, keys, nullptr);
    found[0] = presence == Presence::kPresent ? 1 : 0;
    if (presence != Presence::kUnknown) return OkStatus();
  }
  return CatchAsStatus([&] {
    return handle_->codec().Contains(
        keys, found,
        std::bind_front(&internal::TableHandle::Find, handle_.get()));
  });
}

StatusOr<int64_t> AnyTable::Size() const { return handle_->Size(); }

StatusOr<TableInfo> AnyTable::Info() const {
  return CatchAsStatus([this] { return handle_->Info(); });
}

StatusOr<TableStats> AnyTable::Stats() const {
  return CatchAsStatus([this] { return handle_->Stats(); });
}

Status AnyTable::WaitUntilWarm(absl::Duration timeout) const {
  return CatchAsStatus([&] { return handle_->WaitUntilWarm(timeout); });
}

}  // namespace stowtable
