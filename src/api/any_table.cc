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

Status AnyTable::Find(Elements keys, Elements default_value,
                      MutableElements out, std::span<uint8_t> found) const {
  return CatchAsStatus([&] {
    return handle_->codec().Find(
        keys, default_value, out, found,
        std::bind_front(&internal::TableHandle::Find, handle_.get()));
  });
}

Status AnyTable::Contains(Elements keys, std::span<uint8_t> found) const {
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
