// src/base is what any program might have: statuses, files, locks, threads and
// hashes. It knows nothing of tables. Nothing in it prints or aborts on input,
// and each class says which threads may use it.
//
// The core reports every failure as a status, but for two exceptions that it
// lets unwind to CatchAsStatus: a lack of memory, and an interrupt. Messages
// are built with fmt, as Debian's abseil has a string_view of its own.

#pragma once

#include <fmt/format.h>

#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                           \
  do {                                                        \
    if (absl::Status status_ = (expression); !status_.ok()) { \
      return status_;                                         \
    }                                                         \
  } while (false)

#define STOWTABLE_PASTE_(a, b) a##b
#define STOWTABLE_PASTE(a, b) STOWTABLE_PASTE_(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define STOWTABLE_ASSIGN_(result, target, ...) \
  auto result = (__VA_ARGS__);                 \
  if (!result.ok()) return result.status();    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, ...) \
  STOWTABLE_ASSIGN_(STOWTABLE_PASTE(result_, __LINE__), target, __VA_ARGS__)

namespace stowtable {

using absl::OkStatus;
using absl::Status;
using absl::StatusOr;
using Code = absl::StatusCode;

template <typename... Args>
Status Error(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Status Invalid(fmt::format_string<Args...> format, Args&&... args) {
  return Error(Code::kInvalidArgument, format, std::forward<Args>(args)...);
}

template <typename... Args>
Status DataLoss(fmt::format_string<Args...> format, Args&&... args) {
  return Error(Code::kDataLoss, format, std::forward<Args>(args)...);
}

inline std::string_view Message(const Status& status) {
  return {status.message().data(), status.message().size()};
}

// The same code with "place: " before the message. OK stays OK.
Status At(std::string_view place, const Status& status);

// "cannot <action> <path>: <strerror>". Never UNKNOWN, which is kept for writes
// whose outcome is.
Status ErrnoError(int error, std::string_view action, std::string_view path);

// Marks a loader's refusal of a repeated key, to which an import adds advice.
inline constexpr char kRepeatedKeyPayload[] = "stowtable/repeated-key";

// Whether the cause was a full disk or quota, in our I/O or in RocksDB's.
bool IsDiskFull(const Status& status);

// Users' bytes for a message: in quotes, safe on a terminal, and cut if long.
std::string Quoted(std::string_view text);

// Thrown by CheckInterrupt, in interrupt.h.
struct Interrupted : std::exception {};

// Runs the body of a public call, so that a lack of memory or an interrupt is a
// status.
template <typename Body>
auto CatchAsStatus(Body&& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const Interrupted&) {
    return absl::CancelledError("cancelled");
  }
}

}  // namespace stowtable
