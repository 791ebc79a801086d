#include "base/status.h"

#include <cerrno>
#include <system_error>

namespace stowtable {
namespace {

Code CodeOfErrno(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return Code::kNotFound;
    case EEXIST:
      return Code::kAlreadyExists;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case ENOMEM:
    case EMFILE:
    case ENFILE:
      return Code::kResourceExhausted;
    case EACCES:
    case EPERM:
    case EROFS:
    case EISDIR:
      return Code::kFailedPrecondition;
    case ENAMETOOLONG:
    case EINVAL:
      return Code::kInvalidArgument;
    default:
      return Code::kUnavailable;
  }
}

}  // namespace

Status At(std::string_view place, const Status& status) {
  if (status.ok()) return status;
  return Error(status.code(), "{}: {}", place, Message(status));
}

Status ErrnoError(int error, std::string_view action, std::string_view path) {
  return Error(CodeOfErrno(error), "cannot {} {}: {}", action, path,
               std::generic_category().message(error));
}

bool IsDiskFull(const Status& status) {
  // RocksDB passes on only the text of an errno.
  const auto mentions = [&status](int error) {
    return Message(status).find(std::generic_category().message(error)) !=
           std::string_view::npos;
  };
  return !status.ok() && (mentions(ENOSPC) || mentions(EDQUOT));
}

std::string Quoted(std::string_view text) {
  constexpr size_t kShownBytes = 120;
  // fmt may read four bytes past an ill-formed tail, so give it some to read.
  std::string padded(text.substr(0, kShownBytes));
  const size_t shown = padded.size();
  padded.append(4, '\0');
  return fmt::format("{:?}{}", std::string_view(padded.data(), shown),
                     text.size() > shown ? "..." : "");
}

}  // namespace stowtable
