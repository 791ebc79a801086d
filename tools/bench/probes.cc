#include "bench/probes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <thread>

#include "absl/strings/ascii.h"
#include "base/file.h"
#include "bench/contenders/contender.h"
#include "bench/must.h"

namespace stowtable::bench {
namespace {

// The rest of the first line that starts with `name`, as in /proc/cpuinfo.
std::string ProcField(const char* path, std::string_view name) {
  std::ifstream in(path);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(name)) continue;
    line.erase(0, line.find(':') + 1);
    absl::StripAsciiWhitespace(&line);
    return line;
  }
  return "unknown";
}

int64_t ProcBytes(const char* path, std::string_view name) {
  return std::stoll(ProcField(path, name)) * 1024;
}

// 0 if the kernel keeps no such counts.
int64_t IoCount(std::string_view name) {
  return std::strtoll(ProcField("/proc/self/io", name).c_str(), nullptr, 10);
}

// Neither LMDB's holes count, nor what RocksDB reserves past a log's end.
int64_t SpaceOf(const struct stat& file) {
  return std::min<int64_t>(file.st_size, file.st_blocks * 512);
}

std::string FileSystemOf(const std::string& folder) {
  struct stat wanted = {};
  Require(stat(folder.c_str(), &wanted) == 0, "cannot stat the work folder");
  FILE* mounts = setmntent("/proc/self/mounts", "r");
  Require(mounts != nullptr, "cannot read the mount table");
  std::string type = "unknown";
  while (const mntent* mount = getmntent(mounts)) {
    struct stat root = {};
    if (folder.starts_with(mount->mnt_dir) &&
        stat(mount->mnt_dir, &root) == 0 && root.st_dev == wanted.st_dev) {
      type = mount->mnt_type;
    }
  }
  endmntent(mounts);
  return type;
}

}  // namespace

int64_t PrivateBytes() {
  malloc_trim(0);
  return ProcBytes("/proc/self/smaps_rollup", "Anonymous:");
}

int64_t PeakResidentBytes() { return ProcBytes("/proc/self/status", "VmHWM:"); }

int64_t BytesReadFromDisk() { return IoCount("read_bytes:"); }
int64_t BytesWrittenToDisk() { return IoCount("write_bytes:"); }

int64_t DiskBytes(const std::string& folder) {
  namespace fs = std::filesystem;
  int64_t bytes = 0;
  // A file or a folder may go while we look.
  std::error_code gone;
  struct stat file = {};
  for (fs::recursive_directory_iterator it(folder); it != end(it);
       it.increment(gone)) {
    if (stat(it->path().c_str(), &file) == 0) bytes += SpaceOf(file);
  }
  const std::string prefix = fs::canonical(folder) / "";
  for (const auto& fd : fs::directory_iterator("/proc/self/fd")) {
    if (stat(fd.path().c_str(), &file) == 0 && file.st_nlink == 0 &&
        fs::read_symlink(fd, gone).string().starts_with(prefix)) {
      bytes += SpaceOf(file);
    }
  }
  return bytes;
}

void QuietDisk(const std::string& folder) {
  Require(syncfs(Must(File::Open(folder, O_RDONLY)).fd()) == 0,
          "cannot sync the file system");
}

void DropFromPageCache(const std::string& folder) {
  QuietDisk(folder);
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(folder)) {
    if (const auto file = File::Open(entry.path(), O_RDONLY); file.ok()) {
      posix_fadvise(file->fd(), 0, 0, POSIX_FADV_DONTNEED);
    }
  }
}

Facts DescribeMachine(const std::string& folder) {
  utsname system = {};
  uname(&system);
  const int64_t memory = ProcBytes("/proc/meminfo", "MemTotal:");
  return {
      {"Processor", ProcField("/proc/cpuinfo", "model name")},
      {"Cores", std::to_string(std::thread::hardware_concurrency())},
      {"L3 cache",
       ProcField("/sys/devices/system/cpu/cpu0/cache/index3/size", "")},
      {"Memory", fmt::format("{} GiB", memory >> 30)},
      {"System", fmt::format("{} {}", system.sysname, system.machine)},
      {"Transparent huge pages",
       ProcField("/sys/kernel/mm/transparent_hugepage/enabled", "")},
      {"File system", FileSystemOf(std::filesystem::canonical(folder))},
      {"Compiler", STOWTABLE_BENCH_COMPILER},
      {"RocksDB", DescribeRocksDb()},
      {"LMDB", DescribeLmdb()},
      {"Hash maps", DescribeMaps()},
  };
}

}  // namespace stowtable::bench
