#include "formats/bytes/source.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/status.h"

namespace stowtable::formats {

absl::StatusOr<File> OpenScratch() {
  std::error_code error;
  const auto folder = std::filesystem::temp_directory_path(error);
  if (error) return ErrnoError(error.value(), "use", "$TMPDIR");
  return File::Scratch(folder);
}

absl::StatusOr<size_t> Source::Read(uint64_t offset, char* out, size_t size) {
  const std::optional<File>& stored = size_ ? file_ : copy_;
  const uint64_t stored_bytes = size_.value_or(copied_bytes_);
  size_t count = 0;
  if (offset < stored_bytes) {
    count = std::min<uint64_t>(size, stored_bytes - offset);
    RETURN_IF_ERROR(stored->ReadAt(offset, out, count));
  } else if (!size_) {
    ASSIGN_OR_RETURN(count, ReadPipe(out, size));
  }
  reached_ = offset + count;
  // Also at the end, which may be Ctrl-C stopping the pipe's writer.
  RETURN_IF_ERROR(Report(count));
  return count;
}

absl::Status Source::Report(size_t bytes) { return owner_->Advance(bytes); }

absl::StatusOr<size_t> Source::ReadPipe(char* out, size_t size) {
  // Waits in short steps, so that a silent pipe can still be cancelled.
  constexpr int kWaitMillis = 100;
  pollfd pipe{file_ ? file_->fd() : STDIN_FILENO, POLLIN, 0};
  while (TEMP_FAILURE_RETRY(::poll(&pipe, 1, kWaitMillis)) == 0) {
    RETURN_IF_ERROR(owner_->Advance(0));
  }
  const ssize_t count = TEMP_FAILURE_RETRY(::read(pipe.fd, out, size));
  if (count < 0) {
    return ErrnoError(errno, "read", file_ ? file_->path() : "standard input");
  }
  if (owner_->keep_pipes_) {
    if (!copy_) {
      ASSIGN_OR_RETURN(copy_, OpenScratch());
    }
    RETURN_IF_ERROR(copy_->Write({out, static_cast<size_t>(count)}));
    copied_bytes_ += count;
  } else if (count > 0) {
    owner_->lost_bytes_ = true;
  }
  return count;
}

Sources::Sources(const std::vector<std::string>& paths, Progress progress)
    : progress_(std::move(progress)) {
  if (progress_)
    interrupts_.emplace([this](Holding) { return Advance(0).ok(); });
  for (const std::string& path : paths) {
    std::error_code error;
    const uintmax_t bytes = std::filesystem::file_size(path, error);
    if (error || path == "-") {
      total_bytes_ = 0;
      return;
    }
    total_bytes_ += static_cast<int64_t>(bytes);
  }
}

absl::StatusOr<std::shared_ptr<Source>> Sources::Open(const std::string& path) {
  if (const auto pipe = pipes_.find(path); pipe != pipes_.end()) {
    return pipe->second;
  }
  auto source = std::make_shared<Source>();
  source->owner_ = this;
  if (path != "-") {
    // A blocking open of a named pipe could not be cancelled.
    ASSIGN_OR_RETURN(source->file_, File::Open(path, O_RDONLY | O_NONBLOCK));
    if (struct stat info{};
        ::fstat(source->file_->fd(), &info) == 0 && S_ISREG(info.st_mode)) {
      source->size_ = info.st_size;
      return source;
    }
  }
  return pipes_[path] = source;
}

absl::Status Sources::Advance(size_t bytes) {
  done_bytes_ += static_cast<int64_t>(bytes);
  if (total_bytes_ > 0) done_bytes_ = std::min(done_bytes_, total_bytes_);
  const InterruptScope hidden;
  if (!progress_ || progress_(done_bytes_, total_bytes_)) {
    return absl::OkStatus();
  }
  return absl::CancelledError("cancelled");
}

}  // namespace stowtable::formats
