#include "recovery/holder.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "base/file.h"
#include "base/fork.h"

namespace stowtable::internal {
namespace {

// Such as "pid:[4026531836]". Empty without /proc.
std::string OwnPidNamespace() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/ns/pid", ignored);
}

}  // namespace

Status NoteHolder(const std::string& directory) {
  const auto file =
      File::Open(directory + "/LOCK", O_WRONLY | O_CREAT | O_TRUNC);
  if (file.ok()) {
    file->Write(fmt::format("{}\n{}\n", ::getpid(), OwnPidNamespace()))
        .IgnoreError();
  }
  return absl::IsFailedPrecondition(file.status()) ? file.status() : OkStatus();
}

std::string DescribeHolder(const std::string& directory) {
  if (DirectoryLock::IsHeldHere(directory)) {
    return fmt::format("process {} (this one)", ::getpid());
  }
  // The holder may have the lock and be about to write its note.
  for (int tries = 0; tries < 20; ++tries) {
    std::ifstream note(directory + "/LOCK");
    if (int pid = 0; note >> pid) {
      std::string theirs;
      note >> theirs;
      const std::string ours = OwnPidNamespace();
      const bool elsewhere =
          theirs.empty() || ours.empty() ? pid == ::getpid() : theirs != ours;
      return fmt::format("process {}{}", pid,
                         elsewhere ? " of another container" : "");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return "another process";
}

}  // namespace stowtable::internal
