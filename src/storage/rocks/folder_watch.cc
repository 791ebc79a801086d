#include "storage/rocks/folder_watch.h"

#include <fcntl.h>

#include <filesystem>

namespace stowtable {

Status FolderWatch::Start(const std::string& folder) {
  const MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(held_, File::Open(folder, O_RDONLY | O_DIRECTORY));
  ASSIGN_OR_RETURN(const FileId id, FileId::Of(held_->fd()));
  folder_ = {folder, id};
  return OkStatus();
}

void FolderWatch::NoteCreated(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  const bool is_log = name.ends_with(".log");
  if (!is_log && !name.starts_with("MANIFEST-")) return;
  const StatusOr<FileId> id = FileId::At(path);
  const MutexLock lock(mutex_);
  (is_log ? log_ : manifest_) = id.ok() ? Watched{path, *id} : Watched();
}

void FolderWatch::NoteDeleting(const std::string& path) {
  const MutexLock lock(mutex_);
  for (Watched* file : {&log_, &manifest_}) {
    if (file->path == path) file->path.clear();
  }
}

// Without the mutex, as `held_` does not change after Start.
Status FolderWatch::Sync(const std::string& folder) const {
  return held_ && held_->path() == folder ? held_->Sync()
                                          : SyncDirectory(folder);
}

Status FolderWatch::Check() {
  const MutexLock lock(mutex_);
  for (const Watched* watched : {&folder_, &log_, &manifest_}) {
    if (!gone_.ok() || watched->path.empty()) continue;
    // Other failures to look say nothing about the file.
    const StatusOr<FileId> id = FileId::At(watched->path);
    if (id.ok() ? *id != watched->id : absl::IsNotFound(id.status())) {
      gone_ =
          Error(Code::kFailedPrecondition,
                "{} was deleted, moved or replaced while the store was open",
                watched->path);
    }
  }
  return gone_;
}

}  // namespace stowtable
