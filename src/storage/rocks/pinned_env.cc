#include "storage/rocks/pinned_env.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/time/clock.h"
#include "base/checks.h"
#include "base/interrupt.h"
#include "storage/rocks/statuses.h"

namespace stowtable {
namespace {

// An attempt takes about 2 microseconds for each file.
constexpr absl::Duration kPinningPatience = absl::Minutes(1);

std::string NameOf(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

bool IsLog(const std::string& name) { return name.ends_with(".log"); }

// RocksDB's other files are not needed for reading.
bool IsNeeded(const std::string& name) {
  return name == "CURRENT" || name == "IDENTITY" ||
         name.starts_with("MANIFEST-") || IsLog(name) ||
         name.ends_with(".sst") || name.ends_with(".blob");
}

std::vector<std::string> LogsAmong(std::vector<std::string> names) {
  std::erase_if(names, std::not_fn(IsLog));
  return names;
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

absl::Status PinnedEnv::Pin() {
  const absl::Time limit = absl::Now() + kPinningPatience;
  do {
    ASSIGN_OR_RETURN(const bool is_pinned, TryToPin());
    if (is_pinned) return OkStatus();
    CheckInterrupt();
  } while (absl::Now() < limit);
  return Error(Code::kUnavailable,
               "the files of {} change too quickly to be read", folder_);
}

// A file is deleted only after the MANIFEST has dropped it, and a WAL names
// only what the MANIFEST has. So if that stands still meanwhile, its files are
// all here, and the WALs neither lag behind it nor run ahead.
absl::StatusOr<bool> PinnedEnv::TryToPin() {
  ASSIGN_OR_RETURN(const std::string before, ManifestMark());
  ASSIGN_OR_RETURN(const auto names, ListNewestFirst());
  ReachSpot(Spot::kFilesWereListed);
  Files pinned;
  for (const std::string& name : names) RETURN_IF_ERROR(PinFile(name, pinned));
  files_ = std::move(pinned);
  // A listing can miss a new WAL and show a newer one.
  ASSIGN_OR_RETURN(const auto names_after, ListNewestFirst());
  ASSIGN_OR_RETURN(const std::string after, ManifestMark());
  if (after != before || LogsAmong(names_after) != LogsAmong(names))
    return false;
  for (const std::string& name : LogsAmong(names))
    logs_.push_back(folder_ + "/" + name);
  return true;
}

// Once a WAL has begun the older ones have ended. So in this order their
// lengths leave no gap.
absl::StatusOr<std::vector<std::string>> PinnedEnv::ListNewestFirst() const {
  auto names = ListDirectory(folder_);
  if (absl::IsNotFound(names.status()))
    return DataLoss("{} is missing", folder_);
  RETURN_IF_ERROR(names.status());
  std::erase_if(*names, std::not_fn(IsNeeded));
  std::ranges::sort(*names, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() > b.size() : a > b;
  });
  return names;
}

// What an earlier attempt has pinned is kept, so that each is shorter.
absl::Status PinnedEnv::PinFile(const std::string& name, Files& pinned) const {
  const std::string path = folder_ + "/" + name;
  if (const auto earlier = files_.find(name);
      earlier != files_.end() &&
      FileFacts::At(path).value_or(FileFacts()) == earlier->second->facts()) {
    pinned.insert(*earlier);
    return OkStatus();
  }
  auto file = PooledFile::Open(path, PooledFile::Hold::kPinned);
  // It was garbage, or else this attempt fails.
  if (absl::IsNotFound(file.status())) return OkStatus();
  ASSIGN_OR_RETURN(pinned[name], std::move(file));
  return OkStatus();
}

// The name and the length of the MANIFEST. RocksDB will say if either is amiss.
absl::StatusOr<std::string> PinnedEnv::ManifestMark() const {
  const auto current = File::Open(folder_ + "/CURRENT", O_RDONLY);
  if (absl::IsNotFound(current.status())) return "";
  RETURN_IF_ERROR(current.status());
  std::array<char, 64> text{};
  ASSIGN_OR_RETURN(const size_t size,
                   current->ReadUpTo(0, text.data(), text.size()));
  std::string name(text.data(), size);
  if (name.ends_with('\n')) name.pop_back();
  const auto facts = FileFacts::At(folder_ + "/" + name);
  if (absl::IsNotFound(facts.status())) return name;
  RETURN_IF_ERROR(facts.status());
  return fmt::format("{} {}", name, facts->size);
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
