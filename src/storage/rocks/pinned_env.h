// A database's folder as it was at one instant, while its writer goes on.
//
// RocksDB never changes a byte that it has written: a file is immutable, or is
// appended to. So some open files, each with a length, are just what `kill -9`
// would have left at that instant, and a read-only open of them is as sound as
// recovery is. Pinning takes no lock and writes nothing, and the kernel lets go
// of the files when the reader dies.
//
// Pin and KeepOnly come before the database is shared. The rest is thread-safe.

#pragma once

#include <rocksdb/env.h>

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/pooled_file.h"

namespace stowtable {

class PinnedEnv final : public rocksdb::EnvWrapper {
 public:
  using RocksStatus = rocksdb::Status;

  explicit PinnedEnv(std::string folder)
      : EnvWrapper(rocksdb::Env::Default()), folder_(std::move(folder)) {}

  // The instant lies within this call. It can lack a table or blob file that
  // lived for less time than listing the folder takes. Opening the database
  // then gives DATA_LOSS, and another try will not miss the same file.
  absl::Status Pin();
  // Lets go of the other files, so that the writer can free their disk space.
  void KeepOnly(const std::set<std::string>& names);
  // The paths of the WALs, whose ends the writer may not have synced.
  const std::vector<std::string>& logs() const { return logs_; }

  // NOT_FOUND unless the file is pinned.
  absl::StatusOr<std::shared_ptr<PooledFile>> Find(
      const std::string& path) const;

  const char* Name() const override { return "StowtablePinnedEnv"; }
  RocksStatus NewSequentialFile(const std::string& path,
                                std::unique_ptr<rocksdb::SequentialFile>* file,
                                const rocksdb::EnvOptions& options) override;
  RocksStatus FileExists(const std::string& path) override;
  RocksStatus GetFileSize(const std::string& path, uint64_t* size) override;
  RocksStatus GetChildren(const std::string& folder,
                          std::vector<std::string>* names) override;
  RocksStatus GetChildrenFileAttributes(
      const std::string& folder, std::vector<FileAttributes>* files) override;

 private:
  using Names = std::vector<std::string>;

  absl::StatusOr<Names> ListAndPinNew();
  // These two are false if the writer has spoilt the attempt.
  absl::StatusOr<bool> TryToPin(const std::string& newest_log,
                                const Names& names);
  absl::StatusOr<bool> PinInstant(const std::string& newest_log);
  absl::StatusOr<bool> PinFile(const std::string& name);
  absl::StatusOr<std::string> ManifestName() const;

  const std::string folder_;
  std::map<std::string, std::shared_ptr<PooledFile>> files_;  // by name
  std::vector<std::string> logs_;
};

}  // namespace stowtable
