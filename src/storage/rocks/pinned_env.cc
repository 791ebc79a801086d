#include "storage/rocks/pinned_env.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/checks.h"
#include "base/interrupt.h"
#include "storage/rocks/statuses.h"

namespace stowtable {
namespace {

constexpr absl::Duration kPinningPatience = absl::Minutes(1);

std::string NameOf(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

bool IsLog(const std::string& name) { return name.ends_with(".log"); }

bool IsImmutable(const std::string& name) {
  return name.ends_with(".sst") || name.ends_with(".blob") ||
         name == "IDENTITY";
}

// Empty if there is none.
std::string NewestLog(const std::vector<std::string>& names) {
  std::string newest;
  for (const std::string& name : names) {
    if (IsLog(name) &&
        std::pair(name.size(), name) > std::pair(newest.size(), newest))
      newest = name;
  }
  return newest;
}

class PinnedSequentialFile final : public rocksdb::SequentialFile {
 public:
  explicit PinnedSequentialFile(std::shared_ptr<PooledFile> file)
      : file_(std::move(file)) {}

  rocksdb::Status Read(size_t size, rocksdb::Slice* bytes,
                       char* buffer) override {
    const auto done = file_->ReadUpTo(
        offset_, buffer,
        std::min<uint64_t>(size, file_->facts().size - offset_));
    *bytes = {buffer, done.value_or(0)};
    offset_ += bytes->size();
    return ToRocks(done.status());
  }
  rocksdb::Status Skip(uint64_t size) override {
    offset_ += std::min(size, file_->facts().size - offset_);
    return rocksdb::Status::OK();
  }

 private:
  const std::shared_ptr<PooledFile> file_;
  uint64_t offset_ = 0;
};

}  // namespace

// A busy writer changes its MANIFEST more often than a large folder can be
// listed. So only the instant itself needs that to stand still, and the files
// are pinned before it and after it.
absl::Status PinnedEnv::Pin() {
  const absl::Time limit = absl::Now() + kPinningPatience;
  std::optional<std::string> newest_log;
  do {
    ASSIGN_OR_RETURN(const Names names, ListAndPinNew());
    // A listing can miss a new WAL and show a newer one, but the next cannot.
    if (std::exchange(newest_log, NewestLog(names)) != NewestLog(names))
      continue;
    ASSIGN_OR_RETURN(const bool is_pinned, TryToPin(NewestLog(names), names));
    if (is_pinned) return OkStatus();
  } while (absl::Now() < limit);
  return Error(Code::kUnavailable,
               "the files of {} change too quickly to be read", folder_);
}

absl::StatusOr<PinnedEnv::Names> PinnedEnv::ListAndPinNew() {
  CheckInterrupt();
  auto names = ListDirectory(folder_);
  if (absl::IsNotFound(names.status()))
    return DataLoss("{} is missing", folder_);
  RETURN_IF_ERROR(names.status());
  for (const std::string& name : *names) {
    if (IsImmutable(name) && !files_.contains(name))
      RETURN_IF_ERROR(PinFile(name).status());
  }
  return names;
}

absl::StatusOr<bool> PinnedEnv::TryToPin(const std::string& newest_log,
                                         const Names& names) {
  std::erase_if(files_,
                [](const auto& file) { return !IsImmutable(file.first); });
  // These have ended. One that has gone is in no later MANIFEST.
  for (const std::string& name : names) {
    if (IsLog(name) && name != newest_log)
      RETURN_IF_ERROR(PinFile(name).status());
  }
  ReachSpot(Spot::kFilesWereListed);
  ASSIGN_OR_RETURN(const bool is_one_instant, PinInstant(newest_log));
  if (!is_one_instant) return false;
  ReachSpot(Spot::kInstantWasPinned);

  // If a newer WAL had begun by the instant, it or its successor is there now.
  // One listing could miss both, if the first went as the second came.
  ASSIGN_OR_RETURN(const Names later, ListAndPinNew());
  ASSIGN_OR_RETURN(const Names last, ListAndPinNew());
  if (NewestLog(later) != newest_log || NewestLog(last) != newest_log)
    return false;

  // Some were still being written when they were pinned.
  for (const std::string& name : later) {
    if (!IsImmutable(name) || !files_.contains(name)) continue;
    const auto facts = FileFacts::At(folder_ + "/" + name);
    if (facts.ok() && *facts != files_[name]->facts())
      RETURN_IF_ERROR(PinFile(name).status());
  }
  for (const auto& [name, file] : files_) {
    if (IsLog(name)) logs_.push_back(folder_ + "/" + name);
  }
  return true;
}

// A WAL names only what the MANIFEST has, and the MANIFEST holds only what a
// WAL had. So neither is ahead if the MANIFEST stands still while the WAL is
// pinned. If a file is lost for good, RocksDB will say so.
absl::StatusOr<bool> PinnedEnv::PinInstant(const std::string& newest_log) {
  ASSIGN_OR_RETURN(const std::string manifest, ManifestName());
  ASSIGN_OR_RETURN(const bool has_current, PinFile("CURRENT"));
  bool has_manifest = false;
  if (has_current && manifest.starts_with("MANIFEST-")) {
    ASSIGN_OR_RETURN(has_manifest, PinFile(manifest));
  }
  if (!newest_log.empty()) RETURN_IF_ERROR(PinFile(newest_log).status());
  if (has_manifest &&
      FileFacts::At(folder_ + "/" + manifest).value_or(FileFacts()) !=
          files_[manifest]->facts()) {
    return false;
  }
  ASSIGN_OR_RETURN(const std::string still, ManifestName());
  return still == manifest;
}

// As it is now. False if it has gone.
absl::StatusOr<bool> PinnedEnv::PinFile(const std::string& name) {
  auto file = PooledFile::Open(folder_ + "/" + name, PooledFile::Hold::kPinned);
  if (absl::IsNotFound(file.status())) return false;
  ASSIGN_OR_RETURN(files_[name], std::move(file));
  return true;
}

absl::StatusOr<std::string> PinnedEnv::ManifestName() const {
  const auto current = File::Open(folder_ + "/CURRENT", O_RDONLY);
  if (absl::IsNotFound(current.status())) return "";
  RETURN_IF_ERROR(current.status());
  std::array<char, 64> text{};
  ASSIGN_OR_RETURN(const size_t size,
                   current->ReadUpTo(0, text.data(), text.size()));
  const std::string_view line(text.data(), size);
  return std::string(
      line.substr(0, line.find_first_of(std::string_view("\n/\0", 3))));
}

void PinnedEnv::KeepOnly(const std::set<std::string>& names) {
  std::erase_if(files_,
                [&](const auto& file) { return !names.contains(file.first); });
}

absl::StatusOr<std::shared_ptr<PooledFile>> PinnedEnv::Find(
    const std::string& path) const {
  const auto file = files_.find(NameOf(path));
  if (file != files_.end()) return file->second;
  return ErrnoError(ENOENT, "open", path);
}

rocksdb::Status PinnedEnv::NewSequentialFile(
    const std::string& path, std::unique_ptr<rocksdb::SequentialFile>* file,
    const rocksdb::EnvOptions& /*options*/) {
  const auto pinned = Find(path);
  if (pinned.ok()) *file = std::make_unique<PinnedSequentialFile>(*pinned);
  return ToRocks(pinned.status());
}

rocksdb::Status PinnedEnv::FileExists(const std::string& path) {
  return path == folder_ || files_.contains(NameOf(path))
             ? RocksStatus::OK()
             : RocksStatus::NotFound(path);
}

rocksdb::Status PinnedEnv::GetFileSize(const std::string& path,
                                       uint64_t* size) {
  const auto pinned = Find(path);
  *size = pinned.ok() ? (*pinned)->facts().size : 0;
  return ToRocks(pinned.status());
}

rocksdb::Status PinnedEnv::GetChildren(const std::string& folder,
                                       std::vector<std::string>* names) {
  names->clear();
  if (folder != folder_) return RocksStatus::NotFound(folder);
  for (const auto& [name, file] : files_) names->push_back(name);
  return RocksStatus::OK();
}

rocksdb::Status PinnedEnv::GetChildrenFileAttributes(
    const std::string& folder, std::vector<FileAttributes>* files) {
  files->clear();
  if (folder != folder_) return RocksStatus::NotFound(folder);
  for (const auto& [name, file] : files_)
    files->push_back({name, file->facts().size});
  return RocksStatus::OK();
}

}  // namespace stowtable
