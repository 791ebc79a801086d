#include "snapshot/series.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <set>

#include "base/file.h"
#include "snapshot/folder.h"

namespace stowtable::snapshot {

StatusOr<Series> Series::List(const std::string& folder) {
  Series series;
  series.folder_ = folder;
  ASSIGN_OR_RETURN(const auto names, ListDirectory(folder));
  for (const std::string& name : names) {
    const std::optional<SeriesMember> member = ParseSeriesName(name);
    if (!member) continue;
    if (!member->is_delta || series.empty()) series.chains_.emplace_back();
    series.chains_.back().push_back(std::filesystem::path(folder) / name);
    series.last_number_ = member->number;
  }
  return series;
}

StatusOr<Chain> Series::OpenLast() const {
  if (empty()) return Error(Code::kNotFound, "{} holds no chain", folder_);
  return OpenChain(chains_.back().back());
}

std::string Series::NextPath(bool is_delta, absl::Time time) const {
  return std::filesystem::path(folder_) /
         SeriesName(last_number_ + 1, time, is_delta);
}

Status Series::Trim(size_t chains_kept, const Progress& progress) const {
  if (chains_.size() <= chains_kept) return OkStatus();
  Status damage;
  // By their own account, in case somebody has renamed files.
  std::set<std::string> needed;
  size_t older = chains_.size();
  for (size_t sound = 0; sound < chains_kept && older > 0;) {
    const StatusOr<Chain> chain = OpenChain(chains_[--older].back());
    Status status = chain.ok() ? chain->Verify(progress) : chain.status();
    if (absl::IsCancelled(status)) return status;
    if (!status.ok()) {
      damage.Update(
          DataLoss("a snapshot does not verify: {}", Message(status)));
      continue;
    }
    ++sound;
    for (const auto& file : chain->files()) needed.insert(file.info.path);
  }
  for (size_t i = 0; i < older; ++i) {
    // Children first, so that what a crash leaves is still a chain.
    for (auto path = chains_[i].rbegin(); path != chains_[i].rend(); ++path) {
      if (needed.contains(*path)) continue;
      if (::unlink(path->c_str()) != 0 && errno != ENOENT) {
        return ErrnoError(errno, "remove", *path);
      }
    }
  }
  return damage;
}

}  // namespace stowtable::snapshot
