// Fortified headers define some of the functions below inline.
#undef _FORTIFY_SOURCE

#include "recovery/io_watch.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <optional>
#include <utility>

namespace stowtable::test {

struct IoWatch::Data {
  std::mutex mutex;
  std::string root;  // empty when nothing is watched
  Gate gate;
  Trace trace;
};

namespace {

namespace fs = std::filesystem;
using Kind = IoCall::Kind;

// Null until the first watch; never freed, since RocksDB's threads outlive
// main.
std::atomic<IoWatch::Data*> watch_data = nullptr;
std::atomic<bool> watching = false;

// A file as a call names it: by descriptor, by path, or by both.
struct Place {
  int fd = AT_FDCWD;
  const char* name = nullptr;
};

std::optional<std::string> Below(const std::string& root, Place place) {
  fs::path path;
  if (place.fd != AT_FDCWD) {
    std::error_code ignored;
    path = fs::read_symlink(fmt::format("/proc/self/fd/{}", place.fd), ignored);
  }
  if (place.name != nullptr) path /= place.name;
  std::string text = path.lexically_normal().string();
  if (text.ends_with('/')) text.pop_back();
  if (root.empty()) return std::nullopt;
  if (text == root) return "";
  if (!text.starts_with(root + "/")) return std::nullopt;
  return text.substr(root.size() + 1);
}

// Runs `real` unless the gate objects. `real` fills in the rest of the call.
template <typename Real>
auto Watched(Kind kind, Place place, Real real, Place to = {}) {
  IoCall call{.kind = kind};
  using Result = decltype(real(call, false));
  if (!watching) return real(call, false);

  IoWatch::Data& data = *watch_data;
  std::unique_lock lock(data.mutex);
  const std::optional<std::string> path = Below(data.root, place);
  if (!path) {
    lock.unlock();
    return real(call, false);
  }
  call.path = *path;
  if (to.name != nullptr) call.new_path = Below(data.root, to).value();
  const int error = data.gate ? data.gate(call) : 0;
  Result result = -1;
  if (error == 0 || kind == Kind::kWrite) result = real(call, error != 0);
  const int real_error = errno;
  if (result >= 0 && kind != Kind::kRead && kind != Kind::kHint) {
    data.trace.push_back(std::move(call));
  }
  errno = error != 0 ? error : real_error;
  return error != 0 ? Result{-1} : result;
}

// For calls that the trace describes by their paths alone.
template <typename Function, typename... Args>
auto Forward(Function* function, Args... args) {
  return [=](IoCall&, bool) { return function(args...); };
}

int Succeed() { return 0; }

// The definition that ours hides.
#define NEXT(name)                                                      \
  ([] {                                                                 \
    static auto* const next =                                           \
        reinterpret_cast<decltype(&::name)>(::dlsym(RTLD_NEXT, #name)); \
    return next;                                                        \
  }())

int WatchedOpen(const char* path, int flags, va_list rest) {
  const bool creates = (flags & O_CREAT) != 0;
  const bool has_mode = creates || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
  const Kind kind = (flags & O_TRUNC) != 0 ? Kind::kCreateEmpty
                    : creates              ? Kind::kCreate
                                           : Kind::kRead;
  return Watched(kind, {.name = path}, Forward(NEXT(open), path, flags, mode));
}

// `offset` is negative for the descriptor's own.
ssize_t WatchedWrite(int fd, const void* bytes, size_t size, off_t offset) {
  return Watched(Kind::kWrite, {fd}, [&](IoCall& call, bool failing) {
    if (failing) size /= 2;
    const ssize_t count = offset < 0 ? NEXT(write)(fd, bytes, size)
                                     : NEXT(pwrite)(fd, bytes, size, offset);
    if (count >= 0 && !call.path.empty()) {
      call.offset = offset < 0 ? ::lseek(fd, 0, SEEK_CUR) - count : offset;
      call.bytes.assign(static_cast<const char*>(bytes), count);
    }
    return count;
  });
}

}  // namespace

std::string Describe(const IoCall& call) {
  constexpr std::array kNames = {"read",     "create", "create", "write",
                                 "truncate", "hint",   "sync",   "mkdir",
                                 "rename",   "link",   "remove"};
  return fmt::format("{} /{}{}{}", kNames[static_cast<size_t>(call.kind)],
                     call.path, call.new_path.empty() ? "" : " to /",
                     call.new_path);
}

IoWatch::IoWatch(const std::string& root) {
  if (watch_data == nullptr) watch_data = new Data;
  data_ = watch_data;
  const std::lock_guard lock(data_->mutex);
  data_->root = root;
  watching = true;
}

IoWatch::~IoWatch() {
  const std::lock_guard lock(data_->mutex);
  watching = false;
  data_->root.clear();
  data_->gate = nullptr;
  data_->trace.clear();
}

void IoWatch::SetGate(Gate gate) {
  const std::lock_guard lock(data_->mutex);
  data_->gate = std::move(gate);
}

size_t IoWatch::position() const {
  const std::lock_guard lock(data_->mutex);
  return data_->trace.size();
}

Trace IoWatch::trace() const {
  const std::lock_guard lock(data_->mutex);
  return data_->trace;
}

// NOLINTBEGIN(readability-*): libc's names.
extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = WatchedOpen(path, flags, rest);
  va_end(rest);
  return fd;
}

ssize_t read(int fd, void* out, size_t size) {
  return Watched(Kind::kRead, {fd}, Forward(NEXT(read), fd, out, size));
}

ssize_t pread(int fd, void* out, size_t size, off_t offset) {
  return Watched(Kind::kRead, {fd},
                 Forward(NEXT(pread), fd, out, size, offset));
}

ssize_t preadv2(int fd, const iovec* buffers, int count, off_t offset,
                int flags) {
  return Watched(Kind::kRead, {fd},
                 Forward(NEXT(preadv2), fd, buffers, count, offset, flags));
}

ssize_t write(int fd, const void* bytes, size_t size) {
  return WatchedWrite(fd, bytes, size, -1);
}

ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  return WatchedWrite(fd, bytes, size, offset);
}

int ftruncate(int fd, off_t size) noexcept {
  return Watched(Kind::kTruncate, {fd}, [&](IoCall& call, bool) {
    call.offset = size;
    return NEXT(ftruncate)(fd, size);
  });
}

// RocksDB only reserves space with this, and in memory that is slow.
int fallocate(int fd, int, off_t, off_t) {
  return Watched(Kind::kHint, {fd}, Forward(Succeed));
}

// Nor is the store's reserve worth its size in every image of the disk.
int posix_fallocate(int fd, off_t offset, off_t size) {
  return fallocate(fd, 0, offset, size) == 0 ? 0 : errno;
}

int sync_file_range(int fd, off64_t, off64_t, unsigned flags) {
  // Without flags it does no I/O, and RocksDB asserts that it succeeds.
  if (flags == 0) return 0;
  return Watched(Kind::kHint, {fd}, Forward(Succeed));
}

int fsync(int fd) { return Watched(Kind::kSync, {fd}, Forward(Succeed)); }

int mkdir(const char* path, mode_t mode) noexcept {
  return Watched(Kind::kMakeDirectory, {.name = path},
                 Forward(NEXT(mkdir), path, mode));
}

int rename(const char* from, const char* to) noexcept {
  return Watched(Kind::kRename, {.name = from}, Forward(NEXT(rename), from, to),
                 {.name = to});
}

int link(const char* from, const char* to) noexcept {
  return Watched(Kind::kLink, {.name = from}, Forward(NEXT(link), from, to),
                 {.name = to});
}

int unlink(const char* path) noexcept {
  return Watched(Kind::kRemove, {.name = path}, Forward(NEXT(unlink), path));
}

int unlinkat(int fd, const char* path, int flags) noexcept {
  return Watched(Kind::kRemove, {fd, path},
                 Forward(NEXT(unlinkat), fd, path, flags));
}

int rmdir(const char* path) noexcept {
  return Watched(Kind::kRemove, {.name = path}, Forward(NEXT(rmdir), path));
}

int remove(const char* path) noexcept {
  return Watched(Kind::kRemove, {.name = path}, Forward(NEXT(remove), path));
}

// RocksDB rests for a second after each flush or compaction that fails.
int usleep(useconds_t micros) {
  return NEXT(usleep)(micros == 1'000'000 ? 1000 : micros);
}

// Other builds of RocksDB use these names.
[[gnu::alias("fsync")]] int fdatasync(int);
[[gnu::alias("open")]] int open64(const char*, int, ...);
[[gnu::alias("pread")]] ssize_t pread64(int, void*, size_t, off64_t);
[[gnu::alias("pwrite")]] ssize_t pwrite64(int, const void*, size_t, off64_t);
[[gnu::alias("ftruncate")]] int ftruncate64(int, off64_t) noexcept;
[[gnu::alias("fallocate")]] int fallocate64(int, int, off64_t, off64_t);
[[gnu::alias("posix_fallocate")]] int posix_fallocate64(int, off64_t, off64_t);

}  // extern "C"
// NOLINTEND(readability-*)

}  // namespace stowtable::test
