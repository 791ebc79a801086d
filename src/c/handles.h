// What stands behind the handles of c.h, and the guards that every call wears.

#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/clock.h"
#include "base/status.h"
#include "c/registry.h"
#include "stowtable/c.h"
#include "stowtable/store.h"

namespace stowtable::bindings {

// Something built by calls that return nothing, and the first of their errors.
template <typename T>
struct Built {
  T value = {};
  stowtable_error* error = nullptr;

  Built() = default;
  Built(const Built&) = delete;
  Built& operator=(const Built&) = delete;
  ~Built() { stowtable_error_free(error); }
};

// WriteOptions that serve any number of writes.
struct WriteSettings {
  absl::Duration timeout = absl::InfiniteDuration();
  std::optional<Durability> durability = {};

  WriteOptions StartingNow() const {
    // Most writes have no timeout, and are spared the clock.
    if (timeout == absl::InfiniteDuration()) return {.durability = durability};
    return {.deadline = absl::Now() + timeout, .durability = durability};
  }
};

struct CommitSettings : Commit {
  WriteSettings write = {};
};

struct SnapshotSettings : SnapshotOptions {
  int deltas_per_chain = BackupOptions().deltas_per_chain;
  int chains_kept = BackupOptions().chains_kept;
};

struct CursorSettings : CursorOptions {
  // What `from` points at.
  Array first_key = {};
};

}  // namespace stowtable::bindings

// NOLINTBEGIN(readability-identifier-naming): c.h chose these names.
struct stowtable_error {
  int code;
  std::string message;
};
struct stowtable_buffer {
  std::vector<std::string> strings;
};
struct stowtable_options : stowtable::bindings::Built<stowtable::StoreOptions> {
};
struct stowtable_table_options
    : stowtable::bindings::Built<stowtable::TableOptions> {};
struct stowtable_snapshot_options
    : stowtable::bindings::Built<stowtable::bindings::SnapshotSettings> {};
struct stowtable_write_options
    : stowtable::bindings::Built<stowtable::bindings::WriteSettings> {};
struct stowtable_cursor_options
    : stowtable::bindings::Built<stowtable::bindings::CursorSettings> {};
struct stowtable_move_options
    : stowtable::bindings::Built<stowtable::MoveOptions> {};
struct stowtable_table_changes
    : stowtable::bindings::Built<stowtable::TableChanges> {};
struct stowtable_recover_options
    : stowtable::bindings::Built<stowtable::RecoverOptions> {};
struct stowtable_commit
    : stowtable::bindings::Built<stowtable::bindings::CommitSettings> {};
struct stowtable_store {
  std::unique_ptr<stowtable::bindings::Lease> lease;
};
struct stowtable_table {
  stowtable::AnyTable value;
  stowtable::bindings::WriteSettings write = {};
};
struct stowtable_transaction {
  stowtable::Transaction& value;
  const stowtable::AnyTable& table;
};
struct stowtable_view {
  stowtable::View value;
};
struct stowtable_loader {
  stowtable::Loader value;
  // A Loader takes its Progress when it is made, and C gives one to Finish.
  std::shared_ptr<stowtable::Progress> progress;
};
struct stowtable_listing {
  std::vector<stowtable::TableInfo> value;
};
struct stowtable_cursor {
  struct Column {
    stowtable::Array array;
    std::vector<stowtable_string> strings;
  };
  stowtable::Cursor value;
  Column keys = {};
  Column values = {};
};
// NOLINTEND(readability-identifier-naming)

namespace stowtable::bindings {

// Without memory, this gives an error that needs none.
stowtable_error* NewError(int code, std::string_view message) noexcept;
// For use in a catch block.
stowtable_error* ErrorOfException(const std::exception& exception) noexcept;

// Runs a call's body, which returns a status. Thread cancellation is the only
// thing other than a std::exception that can unwind it, and must not be caught.
template <typename Body>
stowtable_error* Guard(const Body& body) {
  try {
    const absl::Status status = body();
    if (status.ok()) return nullptr;
    return NewError(static_cast<int>(status.code()), Message(status));
  } catch (const std::exception& exception) {
    return ErrorOfException(exception);
  }
}

// Thrown for a caller's misuse, so that arguments convert within expressions.
// Guard makes it INVALID_ARGUMENT.
struct Misuse : std::runtime_error {
  using std::runtime_error::runtime_error;
};
// Thrown for an error that a Built was holding.
struct Deferred : std::runtime_error {
  explicit Deferred(const stowtable_error& error)
      : std::runtime_error(error.message), code(error.code) {}
  int code;
};

template <typename T>
T& Need(T* pointer) {
  if (pointer == nullptr) throw Misuse("a required pointer is NULL");
  return *pointer;
}
// The pointer may be NULL if there are no elements.
template <typename T>
std::span<T> SpanOf(T* first, size_t size) {
  return {size > 0 ? &Need(first) : first, size};
}
inline std::string Path(const char* path) { return &Need(path); }
std::string_view Bytes(stowtable_string text);
inline stowtable_string ToC(std::string_view text) {
  return {text.data(), text.size()};
}
inline TableName NameOf(stowtable_string container, stowtable_string name) {
  return {std::string(Bytes(container)), std::string(Bytes(name))};
}
inline const Store& StoreOf(const stowtable_store* store) {
  return Need(store).lease->store();
}
// The array's elements, by way of `strings` if they are strings.
stowtable_elements Expose(const Array& array,
                          std::vector<stowtable_string>& strings);
DType DTypeOf(int dtype);
absl::Duration DurationOf(double seconds);

// The C interface has no way to name a sparse map, so it lists none.
absl::StatusOr<std::vector<TableInfo>> WithoutSparseMaps(
    absl::StatusOr<std::vector<TableInfo>> tables);

// The enumerations of c.h number their members as the C++ ones do.
template <typename Enum>
Enum EnumOf(int number, Enum last, std::string_view what) {
  if (number < 0 || number > static_cast<int>(last)) {
    throw Misuse(fmt::format("unknown {} {}", what, number));
  }
  return static_cast<Enum>(number);
}

// The defaults for NULL.
template <typename T>
const T& ValueOf(const Built<T>* built) {
  static const T kDefaults;
  if (built == nullptr) return kDefaults;
  if (built->error != nullptr) throw Deferred(*built->error);
  return built->value;
}

// Runs a setter, keeping its error for later.
template <typename T, typename Body>
void Edit(Built<T>* built, const Body& body) {
  if (built == nullptr || built->error != nullptr) return;
  built->error = Guard([&] {
    body(built->value);
    return absl::OkStatus();
  });
}

template <typename Handle>
stowtable_error* New(Handle** handle) {
  return Guard([&] {
    Need(handle) = nullptr;
    *handle = new Handle;
    return absl::OkStatus();
  });
}

// Wraps in a new handle the StatusOr that `make` returns.
template <typename Handle, typename Make>
stowtable_error* Give(Handle** handle, const Make& make) {
  return Guard([&]() -> absl::Status {
    Need(handle) = nullptr;
    ASSIGN_OR_RETURN(auto value, make());
    *handle = new Handle{std::move(value)};
    return absl::OkStatus();
  });
}

// The caller's elements, for the length of a call. Numbers are not copied.
class Input {
 public:
  explicit Input(stowtable_elements elements);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  operator Elements() const {  // NOLINT(google-explicit-constructor)
    return elements_;
  }

 private:
  std::vector<std::string_view> strings_;
  Elements elements_;
};

}  // namespace stowtable::bindings
