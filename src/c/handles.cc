#include "c/handles.h"

#include <algorithm>
#include <cmath>
#include <new>

namespace stowtable::bindings {
namespace {

static_assert(STOWTABLE_BOOL == static_cast<int>(DType::kBool) &&
              STOWTABLE_STRING == static_cast<int>(DType::kString));
static_assert(STOWTABLE_DATA_LOSS == static_cast<int>(Code::kDataLoss));

stowtable_error* OutOfMemory() {
  // Short enough to lie within the string object.
  static stowtable_error error{STOWTABLE_RESOURCE_EXHAUSTED, "out of memory"};
  return &error;
}

}  // namespace

stowtable_error* NewError(int code, std::string_view message) noexcept {
  try {
    return new stowtable_error{code, std::string(message)};
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  }
}

stowtable_error* ErrorOfException(const std::exception& exception) noexcept {
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr ||
      dynamic_cast<const std::length_error*>(&exception) != nullptr) {
    return OutOfMemory();
  }
  int code = STOWTABLE_INTERNAL;
  if (dynamic_cast<const Misuse*>(&exception) != nullptr) {
    code = STOWTABLE_INVALID_ARGUMENT;
  } else if (const auto* held = dynamic_cast<const Deferred*>(&exception)) {
    code = held->code;
  }
  return NewError(code, exception.what());
}

std::string_view Bytes(stowtable_string text) {
  if (text.size == 0) return {};
  return {&Need(text.data), text.size};
}

stowtable_elements Expose(const Array& array,
                          std::vector<stowtable_string>& strings) {
  const void* data = array.data();
  if (array.dtype() == DType::kString) {
    strings.resize(array.size());
    std::ranges::transform(array.as<std::string>(), strings.begin(), ToC);
    data = strings.data();
  }
  return {static_cast<int>(array.dtype()), data, array.size()};
}

DType DTypeOf(int dtype) {
  if (dtype < STOWTABLE_BOOL || dtype > STOWTABLE_STRING) {
    throw Misuse(fmt::format("unknown dtype {}", dtype));
  }
  return static_cast<DType>(dtype);
}

absl::Duration DurationOf(double seconds) {
  if (std::isnan(seconds)) throw Misuse("a duration is NaN");
  return absl::Seconds(seconds);
}

absl::StatusOr<std::vector<TableInfo>> WithoutSparseMaps(
    absl::StatusOr<std::vector<TableInfo>> tables) {
  if (tables.ok()) {
    std::erase_if(*tables, [](const TableInfo& table) {
      return table.options.space != Namespace::kTables;
    });
  }
  return tables;
}

Input::Input(stowtable_elements elements)
    : elements_(DTypeOf(elements.dtype), elements.data, elements.size) {
  if (elements.size > 0) Need(static_cast<const char*>(elements.data));
  if (elements.dtype != STOWTABLE_STRING) return;
  const auto* strings = static_cast<const stowtable_string*>(elements.data);
  strings_.reserve(elements.size);
  for (size_t i = 0; i < elements.size; ++i) {
    strings_.push_back(Bytes(strings[i]));
  }
  elements_ = strings_;
}

}  // namespace stowtable::bindings

int stowtable_abi_minor() { return STOWTABLE_ABI_MINOR; }

const char* stowtable_version() { return STOWTABLE_VERSION; }

int stowtable_error_code(const stowtable_error* error) {
  return error == nullptr ? STOWTABLE_OK : error->code;
}

const char* stowtable_error_message(const stowtable_error* error) {
  return error == nullptr ? "" : error->message.c_str();
}

void stowtable_error_free(stowtable_error* error) {
  if (error != stowtable::bindings::OutOfMemory()) delete error;
}

stowtable_error* stowtable_error_new(int code, const char* message) {
  using stowtable::Code;
  return stowtable::bindings::Guard([&] {
    if (code <= STOWTABLE_OK ||
        code > static_cast<int>(Code::kUnauthenticated)) {
      return stowtable::Invalid("{} is not the code of an error", code);
    }
    return absl::Status(static_cast<Code>(code),
                        &stowtable::bindings::Need(message));
  });
}

stowtable_string stowtable_str(const char* text) {
  return stowtable::bindings::ToC(text == nullptr ? "" : text);
}

stowtable_error* stowtable_buffer_new(stowtable_buffer** buffer) {
  return stowtable::bindings::New(buffer);
}

void stowtable_buffer_free(stowtable_buffer* buffer) { delete buffer; }
