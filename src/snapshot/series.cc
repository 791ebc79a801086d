#include "snapshot/series.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <optional>
#include <set>

#include "base/file.h"
#include "base/status.h"
#include "snapshot/folder.h"

namespace stowtable::snapshot {
namespace {

constexpr std::string_view kSeriesPrefix = "auto-";
constexpr size_t kSeriesDigits = 10;
constexpr char kSeriesTimeFormat[] = "%E4Y%m%dT%H%M%SZ";

std::string SeriesName(uint64_t number, absl::Time time, bool is_delta) {
  // Every name must parse, whatever the clock says.
  constexpr int64_t kEndOfYear9999 = 253'402'300'799;
  time = std::clamp(time, absl::UnixEpoch(),
                    absl::FromUnixSeconds(kEndOfYear9999));
  return fmt::format(
      "{}{:0{}}-{}-{}.stow", kSeriesPrefix, number, kSeriesDigits,
      absl::FormatTime(kSeriesTimeFormat, time, absl::UTCTimeZone()),
      is_delta ? "delta" : "full");
}

struct Member {
  uint64_t number = 0;
  bool is_delta = false;
};

// Only a name that SeriesName could have made is ours to delete.
std::optional<Member> ParseSeriesName(const std::string& name) {
  constexpr size_t kTimeAt = kSeriesPrefix.size() + kSeriesDigits + 1;
  constexpr size_t kTimeBytes = 16;
  if (name.size() < kTimeAt) return std::nullopt;
  Member member{.is_delta = name.ends_with("-delta.stow")};
  std::from_chars(&name[kSeriesPrefix.size()], &name[kTimeAt], member.number);
  absl::Time time;
  if (!absl::ParseTime(kSeriesTimeFormat, name.substr(kTimeAt, kTimeBytes),
                       &time, nullptr) ||
      name != SeriesName(member.number, time, member.is_delta)) {
    return std::nullopt;
  }
  return member;
}

}  // namespace

absl::StatusOr<Series> Series::List(const std::string& folder) {
  Series series;
  series.folder_ = folder;
  ASSIGN_OR_RETURN(const auto names, ListDirectory(folder));
  for (const std::string& name : names) {
    const std::optional<Member> member = ParseSeriesName(name);
    if (!member) continue;
    if (!member->is_delta || series.empty()) series.chains_.emplace_back();
    series.chains_.back().push_back(std::filesystem::path(folder) / name);
    series.last_number_ = member->number;
  }
  return series;
}

absl::StatusOr<Chain> Series::OpenLast() const {
  if (empty()) return Error(Code::kNotFound, "{} holds no chain", folder_);
  return OpenChain(chains_.back().back());
}

std::string Series::NextPath(bool is_delta, absl::Time time) const {
  return std::filesystem::path(folder_) /
         SeriesName(last_number_ + 1, time, is_delta);
}

absl::Status Series::Trim(size_t chains_kept, const Progress& progress) const {
  if (chains_.size() <= chains_kept) return absl::OkStatus();
  absl::Status damage;
  // By their own account, in case somebody has renamed files.
  std::set<std::string> needed;
  size_t older = chains_.size();
  for (size_t sound = 0; sound < chains_kept && older > 0;) {
    const absl::StatusOr<Chain> chain = OpenChain(chains_[--older].back());
    absl::Status status = chain.ok() ? chain->Verify(progress) : chain.status();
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
