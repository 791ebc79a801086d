#include "snapshot/folder.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <tuple>
#include <utility>

#include "base/file.h"

namespace stowtable::snapshot {
namespace {

// What a file that is half copied, or just deleted, looks like.
bool MeansIncomplete(const Status& status) {
  return absl::IsNotFound(status) || absl::IsDataLoss(status);
}

// Failures that say nothing about the file.
bool MeansStop(const Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsCancelled(status);
}

struct Listed {
  std::string path;
  Header header;
};

// One look at a folder. It remembers which files lead nowhere, so that trying
// them all takes time in proportion to their number. One thread at a time.
class Folder {
 public:
  explicit Folder(std::filesystem::path path, const Chain* current = nullptr)
      : path_(std::move(path)), current_(current) {}

  // Fills in the three below, once.
  Status List();
  const std::vector<std::string>& names() const { return names_; }
  const std::vector<Listed>& newest_first() const { return listed_; }
  // For each file that is named like a snapshot and has no sound header.
  const std::vector<Status>& unreadable() const { return unreadable_; }

  StatusOr<Chain> Open(const std::string& path) {
    ASSIGN_OR_RETURN(Files files, Resolve(path, nullptr));
    return Chain::Join(std::move(files));
  }
  void Condemn(const std::string& path, const Status& why) {
    failed_.emplace(path, why);
  }

 private:
  using Files = std::vector<SnapshotFile>;

  StatusOr<SnapshotFile> OpenFile(const std::string& path) const;
  StatusOr<Files> Resolve(const std::string& path, const SnapshotFile* child);
  StatusOr<Files> ResolveParent(const SnapshotFile& child);
  StatusOr<Files> ResolveById(const SnapshotFile& child);

  const std::filesystem::path path_;
  const Chain* const current_;
  bool is_listed_ = false;
  std::vector<std::string> names_;
  std::vector<Listed> listed_;
  std::vector<Status> unreadable_;
  std::map<std::string, Status> failed_;
  std::vector<Id> descendants_;  // of the file being resolved
};

Status Folder::List() {
  if (is_listed_) return OkStatus();
  ASSIGN_OR_RETURN(names_, ListDirectory(path_.empty() ? "." : path_.string()));
  for (const std::string& name : names_) {
    if (IsPendingFileName(name)) continue;
    std::string path = path_ / name;
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) continue;
    const StatusOr<Header> header = ReadHeader(path);
    if (MeansStop(header.status())) return header.status();
    if (header.ok()) {
      listed_.push_back({std::move(path), *header});
    } else if (name.ends_with(".stow")) {
      unreadable_.push_back(header.status());
    }
  }
  std::sort(listed_.begin(), listed_.end(), [](const auto& a, const auto& b) {
    return std::tie(a.header.order, a.path) > std::tie(b.header.order, b.path);
  });
  is_listed_ = true;
  return OkStatus();
}

StatusOr<SnapshotFile> Folder::OpenFile(const std::string& path) const {
  if (current_ == nullptr) return OpenSnapshotFile(path);
  for (const SnapshotFile& file : current_->files()) {
    if (file.info.path != path || !file.blocks->IsAt(path)) continue;
    ASSIGN_OR_RETURN(const Header header, ReadHeader(path));
    if (header.salt == file.header().salt) return file;
  }
  return OpenSnapshotFile(path);
}

// The file at `path` after its ancestors. It must be the parent of `child`.
StatusOr<Folder::Files> Folder::Resolve(const std::string& path,
                                        const SnapshotFile* child) {
  if (const auto known = failed_.find(path); known != failed_.end()) {
    return known->second;
  }
  StatusOr<SnapshotFile> file = OpenFile(path);
  if (child != nullptr && absl::IsNotFound(file.status())) {
    return Error(Code::kNotFound,
                 "{} is a delta of {} (snapshot {}), which is not beside it",
                 child->info.path, Quoted(child->info.parent_file),
                 child->info.parent_id);
  }
  if (!file.ok()) {
    Condemn(path, file.status());
    return file.status();
  }
  if (child != nullptr && file->header().id != child->parent) {
    return DataLoss(
        "{} is a delta of snapshot {}, but the file {} is another one, {}",
        child->info.path, child->info.parent_id,
        Quoted(child->info.parent_file), file->info.id);
  }
  StatusOr<Files> files = Files();
  if (file->parent) {
    descendants_.push_back(file->header().id);
    files = ResolveParent(*file);
    descendants_.pop_back();
  }
  if (files.ok()) {
    files->push_back(*std::move(file));
  } else {
    Condemn(path, files.status());
  }
  return files;
}

StatusOr<Folder::Files> Folder::ResolveParent(const SnapshotFile& child) {
  if (std::count(descendants_.begin(), descendants_.end(), child.parent) > 0) {
    return DataLoss("{} is its own ancestor", child.info.path);
  }
  if (descendants_.size() >= kMaxChainFiles) {
    return DataLoss("{} is in a chain past the limit of {} files",
                    child.info.path, kMaxChainFiles);
  }
  // A replica of a feed may still have files that have since been merged.
  if (is_listed_ && ParseFeedName(child.info.parent_file)) {
    StatusOr<Files> files = ResolveById(child);
    if (files.ok() || MeansStop(files.status())) return files;
  }
  StatusOr<Files> named = Resolve(path_ / child.info.parent_file, &child);
  if (named.ok() || MeansStop(named.status())) return named;
  // It may have been renamed, or merged with its own ancestors.
  RETURN_IF_ERROR(List());
  StatusOr<Files> files = ResolveById(child);
  return files.ok() || MeansStop(files.status()) ? files : named;
}

StatusOr<Folder::Files> Folder::ResolveById(const SnapshotFile& child) {
  for (const Listed& other : listed_) {
    if (other.header.id != child.parent) continue;
    StatusOr<Files> files = Resolve(other.path, &child);
    if (files.ok() || MeansStop(files.status())) return files;
  }
  return absl::NotFoundError("");
}

// Whether the feed's files that `chain` holds have been merged and deleted.
bool IsSuperseded(const Chain& chain, const Folder& folder) {
  return std::ranges::any_of(chain.files(), [&](const SnapshotFile& file) {
    const std::string name = std::filesystem::path(file.info.path).filename();
    return ParseFeedName(name) &&
           !std::ranges::binary_search(folder.names(), name);
  });
}

// The newest complete chain that is newer than `current`, if there is one.
// `first_fault` gets the first reason for passing over a file.
StatusOr<std::optional<Chain>> FirstComplete(Folder& folder,
                                             const Chain* current,
                                             Status& first_fault) {
  RETURN_IF_ERROR(folder.List());
  for (const Status& fault : folder.unreadable()) {
    if (!MeansIncomplete(fault)) return fault;
  }
  const auto is_newer = [&](const Header& header, const std::string& path) {
    if (current == nullptr) return true;
    const SnapshotFile& last = current->last();
    if (header.id == last.header().id) return IsSuperseded(*current, folder);
    return std::tie(header.order, path) >=
           std::tie(last.header().order, last.info.path);
  };
  for (const auto& [path, header] : folder.newest_first()) {
    if (!is_newer(header, path)) continue;
    StatusOr<Chain> chain = folder.Open(path);
    // Asked again, since the file may have been replaced after the listing.
    if (chain.ok() && is_newer(chain->last().header(), path)) {
      return *std::move(chain);
    }
    if (!chain.ok() && !MeansIncomplete(chain.status())) return chain.status();
    first_fault.Update(chain.status());
  }
  for (const Status& fault : folder.unreadable()) {
    first_fault.Update(fault);
  }
  return std::nullopt;
}

// Files are deleted only once others stand in for them. But a listing can miss
// both, and what it shows can go before it is opened. That would look like an
// older chain, or none. So if it has had to pass over a file, it looks again
// while the names keep changing.
StatusOr<std::optional<Chain>> SettledLook(const std::string& folder,
                                           const Chain* current,
                                           Status& fault) {
  constexpr int kMaxLooks = 100;
  for (int looks = 1;; ++looks) {
    Folder look(folder, current);
    fault = OkStatus();
    ASSIGN_OR_RETURN(auto chain, FirstComplete(look, current, fault));
    const bool passed_over = !fault.ok() || !look.unreadable().empty();
    if (looks == kMaxLooks || (!passed_over && (chain || current != nullptr)))
      return chain;
    ASSIGN_OR_RETURN(const auto names, ListDirectory(folder));
    if (names == look.names()) return chain;
  }
}

}  // namespace

StatusOr<Chain> OpenChain(const std::string& path) {
  return Folder(std::filesystem::path(path).parent_path()).Open(path);
}

StatusOr<Chain> OpenNewest(const std::string& folder) {
  Status fault;
  ASSIGN_OR_RETURN(auto chain, SettledLook(folder, nullptr, fault));
  if (chain) return *std::move(chain);
  if (!fault.ok()) return fault;
  return Error(Code::kNotFound, "{} holds no store and no snapshot", folder);
}

StatusOr<std::optional<Chain>> OpenNewer(const std::string& folder,
                                         const Chain& current) {
  Status still_arriving;
  return SettledLook(folder, &current, still_arriving);
}

Status ForEachVerified(const std::string& folder, const Progress& progress,
                       std::vector<std::string>& skipped, ChainFilter wanted,
                       absl::FunctionRef<bool(Chain)> take) {
  Folder look(folder);
  RETURN_IF_ERROR(look.List());
  for (const Status& fault : look.unreadable()) {
    skipped.emplace_back(Message(fault));
  }
  for (const auto& [path, header] : look.newest_first()) {
    StatusOr<Chain> chain = look.Open(path);
    if (chain.ok()) {
      ASSIGN_OR_RETURN(const bool is_wanted, wanted(*chain));
      if (!is_wanted) continue;
    }
    std::string damaged;
    Status fault =
        chain.ok() ? chain->Verify(progress, &damaged) : chain.status();
    if (fault.ok()) {
      if (take(*std::move(chain))) continue;
      break;
    }
    if (MeansStop(fault)) return fault;
    if (!damaged.empty()) look.Condemn(damaged, fault);
    const bool is_named = Message(fault).starts_with(path);
    skipped.emplace_back(Message(is_named ? fault : At(path, fault)));
  }
  return OkStatus();
}

StatusOr<Chain> OpenNewestVerified(const std::string& folder,
                                   const Progress& progress,
                                   std::vector<std::string>& skipped,
                                   ChainFilter wanted) {
  StatusOr<Chain> newest =
      Error(Code::kNotFound, "{} holds no snapshot that verifies", folder);
  RETURN_IF_ERROR(ForEachVerified(folder, progress, skipped, wanted,
                                  [&newest](Chain chain) {
                                    newest = std::move(chain);
                                    return false;
                                  }));
  return newest;
}

StatusOr<Omissions> OmissionsOf(const Chain& chain) {
  const SnapshotFile& last = chain.last();
  if (last.info.whole_store == true) return Omissions{{}, last.info.path};
  Folder look(std::filesystem::path(last.info.path).parent_path());
  RETURN_IF_ERROR(look.List());
  Omissions omissions;
  for (const auto& [path, header] : look.newest_first()) {
    if (std::tie(header.order, path) >=
        std::tie(last.header().order, last.info.path)) {
      continue;
    }
    const StatusOr<SnapshotFile> older = OpenSnapshotFile(path);
    if (MeansIncomplete(older.status())) continue;
    RETURN_IF_ERROR(older.status());
    for (const auto& part : older->parts) {
      const TableName name = part->summary().options.name();
      if (!chain.Holds(name)) omissions.tables.insert(name);
    }
    if (older->info.whole_store == true) {
      omissions.newest_whole = path;
      break;
    }
  }
  return omissions;
}

StatusOr<std::unique_ptr<DirectoryLock>> LockFolder(const std::string& folder) {
  auto lock = DirectoryLock::Try(folder, /*shared=*/false);
  if (!lock.ok()) return nullptr;
  if (*lock != nullptr) return lock;
  return Error(Code::kUnavailable, "another backup or a feed is writing to {}",
               folder);
}

StatusOr<std::optional<int64_t>> HighestOrder(const std::string& folder) {
  Folder look(folder);
  RETURN_IF_ERROR(look.List());
  if (look.newest_first().empty()) return std::nullopt;
  return look.newest_first().front().header.order;
}

}  // namespace stowtable::snapshot
