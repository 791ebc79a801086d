#pragma once

#include <optional>
#include <string>

#include "base/file.h"
#include "base/status.h"
#include "base/threads/mutex.h"

namespace stowtable {

// Notices that an open database's folder has been deleted, moved or replaced.
// Its descriptors would go on taking writes that nobody could ever read, and
// its paths would lead into somebody else's files.
//
// So the folder and the two files that RocksDB appends to, its newest WAL and
// its MANIFEST, must still be what their paths lead to. Thread-safe.
class FolderWatch {
 public:
  // Before this, nothing is watched.
  Status Start(const std::string& folder);

  // To be told of each file that RocksDB has just made, or is about to delete.
  void NoteCreated(const std::string& path);
  void NoteDeleting(const std::string& path);

  // FAILED_PRECONDITION, for good, once one of the three has gone.
  Status Check();
  // Syncs a folder. The watched one takes no new descriptor, so a process that
  // is out of them can still write.
  Status Sync(const std::string& folder) const;

 private:
  struct Watched {
    std::string path = {};  // empty if there is none
    FileId id = {};
  };

  Mutex mutex_;
  // Held open, so that its number cannot pass to another folder. RocksDB holds
  // the other two.
  std::optional<File> held_;
  Watched folder_ ABSL_GUARDED_BY(mutex_);
  Watched log_ ABSL_GUARDED_BY(mutex_);
  Watched manifest_ ABSL_GUARDED_BY(mutex_);
  Status gone_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace stowtable
