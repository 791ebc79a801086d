#include "snapshot/series.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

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

StatusOr<std::optional<Chain>> Series::OpenSoundLast(
    const std::string& trusted, const Progress& progress) const {
  if (empty()) return std::nullopt;
  StatusOr<Chain> chain = OpenChain(chains_.back().back());
  if (!chain.ok()) return std::nullopt;
  Status sound =
      chain->last().info.id == trusted ? OkStatus() : chain->Verify(progress);
  if (absl::IsCancelled(sound)) return sound;
  if (!sound.ok()) return std::nullopt;
  return *std::move(chain);
}

StatusOr<SnapshotInfo> Series::Add(const TableSources& tables,
                                   const std::optional<Chain>& last,
                                   int deltas_per_chain, WritePlan plan) const {
  if (empty()) RETURN_IF_ERROR(AdoptDirectory(folder_));
  const bool is_delta =
      last && last->files().size() < kMaxChainFiles &&
      std::cmp_less_equal(last->files().size(), deltas_per_chain);
  plan.base = is_delta ? &*last : nullptr;
  ASSIGN_OR_RETURN(plan.after, HighestOrder(folder_));
  return Write(std::filesystem::path(folder_) /
                   SeriesName(last_number_ + 1, plan.time, is_delta),
               tables, plan);
}

void Series::KeepOnlyThoseOf(uint64_t store_id) {
  std::erase_if(chains_, [store_id](const std::vector<std::string>& paths) {
    const auto first = OpenSnapshotFile(paths.front());
    return first.ok() && !first->MayBeOf(store_id);
  });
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
