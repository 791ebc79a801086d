#include "snapshot/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/bytes.h"
#include "base/hash.h"

namespace stowtable::snapshot {

constexpr std::string_view kSeriesPrefix = "auto-";
constexpr size_t kSeriesDigits = 10;
constexpr char kSeriesTimeFormat[] = "%E4Y%m%dT%H%M%SZ";

Id NewId() { return std::bit_cast<Id>(std::array{RandomId(), RandomId()}); }

uint64_t HeaderChecksum(const Header& header) {
  return Hash(BytesOf(header).substr(0, offsetof(Header, checksum)));
}

uint64_t BlockChecksum(std::string_view block, uint64_t salt, uint64_t offset) {
  block.remove_suffix(sizeof(Footer::checksum));
  return Hash(block, salt + offset);
}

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

std::optional<SeriesMember> ParseSeriesName(const std::string& name) {
  constexpr size_t kTimeAt = kSeriesPrefix.size() + kSeriesDigits + 1;
  constexpr size_t kTimeBytes = 16;
  if (name.size() < kTimeAt) return std::nullopt;
  SeriesMember member{.is_delta = name.ends_with("-delta.stow")};
  std::from_chars(&name[kSeriesPrefix.size()], &name[kTimeAt], member.number);
  absl::Time time;
  if (!absl::ParseTime(kSeriesTimeFormat, name.substr(kTimeAt, kTimeBytes),
                       &time, nullptr) ||
      name != SeriesName(member.number, time, member.is_delta)) {
    return std::nullopt;
  }
  return member;
}

std::string FeedName(int64_t order, uint64_t steps) {
  return fmt::format("feed-{:019}-{:010}.stow", order, steps);
}

std::optional<uint64_t> ParseFeedName(const std::string& name) {
  const size_t last_dash = name.rfind('-');
  if (!name.starts_with("feed-")) return std::nullopt;
  int64_t order = 0;
  uint64_t steps = 0;
  const char* const end = name.data() + name.size();
  std::from_chars(name.data() + name.find('-') + 1, end, order);
  std::from_chars(name.data() + last_dash + 1, end, steps);
  if (name != FeedName(order, steps)) return std::nullopt;
  return steps;
}

}  // namespace stowtable::snapshot
