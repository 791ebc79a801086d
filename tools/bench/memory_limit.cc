#include "bench/memory_limit.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/status.h"
#include "bench/child.h"

namespace stowtable::bench {
namespace {

bool ListsMemory(const std::string& commas) {
  return absl::StrContains("," + commas + ",", ",memory,");
}

// The folder of the cgroup at `path`. A container may mount only a part of the
// hierarchy, whose root is then a prefix of that path.
StatusOr<std::string> CgroupFolder(bool version_1, const std::string& path) {
  std::ifstream mounts("/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    const std::string& type = fields.at(fields.size() - 3);
    const std::string root = fields.at(3) == "/" ? "" : fields.at(3);
    const bool wanted = version_1
                            ? type == "cgroup" && ListsMemory(fields.back())
                            : type == "cgroup2";
    if (wanted && path.starts_with(root)) {
      return fields.at(4) + path.substr(root.size());
    }
  }
  return absl::NotFoundError("the memory cgroup is not mounted");
}

struct OwnCgroup {
  bool version_1 = false;
  std::string path;
};

// Where both versions are mounted, version 1 keeps the controllers it lists.
OwnCgroup FindOwnCgroup() {
  OwnCgroup own;
  std::ifstream cgroups("/proc/self/cgroup");
  for (std::string line; std::getline(cgroups, line);) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (ListsMemory(fields.at(1))) return {true, fields.at(2)};
    if (fields.at(1).empty()) own.path = fields.at(2);
  }
  return own;
}

Status SetControl(const std::string& cgroup, std::string_view name,
                  std::string_view value) {
  const auto file = File::Open(fmt::format("{}/{}", cgroup, name), O_WRONLY);
  return file.ok() ? file->Write(value) : file.status();
}

Status MakeCgroup(const std::string& cgroup) {
  if (mkdir(cgroup.c_str(), 0755) == 0) return absl::OkStatus();
  return ErrnoError(errno, "make the cgroup", cgroup);
}

Status EnterCgroup(const std::string& cgroup) {
  return SetControl(cgroup, "cgroup.procs", std::to_string(getpid()));
}

}  // namespace

MemoryLimit::MemoryLimit(std::string parent)
    : parent_(std::move(parent)),
      cgroup_(fmt::format("{}/stowtable-bench-{}", parent_, getpid())) {}

StatusOr<std::unique_ptr<MemoryLimit>> MemoryLimit::Create(int64_t bytes) {
  const OwnCgroup own = FindOwnCgroup();
  ASSIGN_OR_RETURN(std::string parent, CgroupFolder(own.version_1, own.path));
  std::unique_ptr<MemoryLimit> limit(new MemoryLimit(std::move(parent)));
  const std::string& cgroup = limit->cgroup_;

  RETURN_IF_ERROR(MakeCgroup(cgroup));
  if (!own.version_1) RETURN_IF_ERROR(limit->HandDownController());
  RETURN_IF_ERROR(
      SetControl(cgroup, own.version_1 ? "memory.limit_in_bytes" : "memory.max",
                 std::to_string(bytes)));
  // Swap would be a way round the limit. A kernel without it lacks the control.
  SetControl(cgroup, own.version_1 ? "memory.swappiness" : "memory.swap.max",
             "0")
      .IgnoreError();
  if (!FromChild([&] { return limit->Join().ok(); })) {
    return absl::PermissionDeniedError("no process may enter " + cgroup);
  }
  return limit;
}

// In version 2 a cgroup that holds processes cannot give its children a
// controller. So this process steps aside, which is enough if it was alone.
Status MemoryLimit::HandDownController() {
  if (access((cgroup_ + "/memory.max").c_str(), F_OK) == 0) {
    return absl::OkStatus();
  }
  aside_ = cgroup_ + "-parent";
  Status status = MakeCgroup(aside_);
  if (status.ok()) status = EnterCgroup(aside_);
  if (status.ok()) {
    status = SetControl(parent_, "cgroup.subtree_control", "+memory");
  }
  handed_down_ = status.ok();
  if (handed_down_) return status;
  return absl::FailedPreconditionError(fmt::format(
      "the benchmark must be alone in a cgroup that has the memory controller "
      "({})",
      std::string(status.message())));
}

MemoryLimit::~MemoryLimit() {
  rmdir(cgroup_.c_str());
  if (handed_down_) {
    SetControl(parent_, "cgroup.subtree_control", "-memory").IgnoreError();
  }
  if (!aside_.empty()) {
    EnterCgroup(parent_).IgnoreError();
    rmdir(aside_.c_str());
  }
}

Status MemoryLimit::Join() const { return EnterCgroup(cgroup_); }

}  // namespace stowtable::bench
