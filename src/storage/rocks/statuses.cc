#include "storage/rocks/statuses.h"

#include "base/status.h"

namespace stowtable {

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  Code code = Code::kUnavailable;
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound() ||
      status.IsNotSupported()) {
    code = Code::kDataLoss;
  } else if (status.IsNoSpace() || IsDiskFull({code, status.ToString()}) ||
             status.IsMemoryLimit()) {
    code = Code::kResourceExhausted;
  } else if (status.IsManualCompactionPaused()) {
    code = Code::kCancelled;
  }
  return {code, status.ToString()};
}

rocksdb::Status ToRocks(const absl::Status& status) {
  if (status.ok()) return rocksdb::Status::OK();
  const std::string_view text = Message(status);
  if (absl::IsNotFound(status)) return rocksdb::Status::PathNotFound(text);
  return IsDiskFull(status) ? rocksdb::Status::NoSpace(text)
                            : rocksdb::Status::IOError(text);
}

}  // namespace stowtable
