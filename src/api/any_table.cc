// AnyTable's reads. Its writes are in writes.cc.

#include "stowtable/any_table.h"

#include <cmath>

#include "base/status.h"
#include "engine/engine.h"
#include "stowtable/table.h"

namespace stowtable {

absl::Status internal::CheckDTypes(const TableOptions& table, DType key,
                                   DType value) {
  if (table.key_dtype == key && table.value_dtype == value) {
    return absl::OkStatus();
  }
  return Invalid("{} is {}, not {} -> {}", Describe(table.name()),
                 DescribeType(table), DTypeName(key), DTypeName(value));
}

absl::Status internal::DoesNotFit(long double number, const char* role,
                                  DType dtype) {
  // A long double holds every 64-bit integer.
  const bool is_integer =
      std::abs(number) <= 0x1p64L && std::trunc(number) == number;
  return Invalid("the {} {} does not fit in {}", role,
                 is_integer ? fmt::format("{:.0f}", number)
                            : fmt::format("{}", static_cast<double>(number)),
                 DTypeName(dtype));
}

const TableOptions& AnyTable::options() const { return handle_->options(); }

absl::Status AnyTable::Find(Elements keys, Elements default_value,
                            MutableElements out,
                            std::span<uint8_t> found) const {
  return CatchAsStatus([&] {
    return handle_->codec().Find(
        keys, default_value, out, found,
        [this](const Column& column, const Answers& answers) {
          return handle_->Find(column, answers);
        });
  });
}

absl::Status AnyTable::Contains(Elements keys, std::span<uint8_t> found) const {
  return CatchAsStatus([&] {
    return handle_->codec().Contains(
        keys, found, [this](const Column& column, const Answers& answers) {
          return handle_->Find(column, answers);
        });
  });
}

absl::StatusOr<int64_t> AnyTable::Size() const {
  ASSIGN_OR_RETURN(const TableState state, handle_->State());
  return state.rows;
}

absl::StatusOr<TableInfo> AnyTable::Info() const {
  return CatchAsStatus([this]() -> absl::StatusOr<TableInfo> {
    if (handle_->live() == nullptr) {
      ASSIGN_OR_RETURN(const auto source, handle_->Source());
      return InfoOf(source->options(), source->state());
    }
    ASSIGN_OR_RETURN(const auto* live, internal::LiveHandle::Of(*this));
    ASSIGN_OR_RETURN(const auto version, live->table()->Current());
    return InfoOf(version.stored->options, version.state);
  });
}

absl::Status AnyTable::WaitUntilWarm(absl::Duration timeout) const {
  // A view has no cache to warm.
  if (handle_->live() == nullptr) return handle_->State().status();
  ASSIGN_OR_RETURN(const auto* live, internal::LiveHandle::Of(*this));
  return live->table()->WaitUntilWarm(timeout);
}

absl::StatusOr<TableStats> AnyTable::Stats() const {
  return CatchAsStatus([this]() -> absl::StatusOr<TableStats> {
    if (handle_->live() == nullptr) {
      ASSIGN_OR_RETURN(const auto source, handle_->Source());
      return TableStats{.name = options().name(),
                        .rows = source->state().rows,
                        .disk_bytes = source->DiskBytes(),
                        .warm = true};
    }
    ASSIGN_OR_RETURN(const auto* live, internal::LiveHandle::Of(*this));
    return live->table()->Stats(live->context().clock());
  });
}

}  // namespace stowtable
