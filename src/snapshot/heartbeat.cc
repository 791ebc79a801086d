#include "snapshot/heartbeat.h"

#include <fcntl.h>

#include <array>
#include <charconv>

#include "base/file.h"

namespace stowtable::snapshot {

constexpr char kHeartbeatName[] = "/HEARTBEAT";

Status WriteHeartbeat(const std::string& folder, const std::string& id,
                      absl::Time time) {
  ASSIGN_OR_RETURN(PendingFile pending,
                   PendingFile::Create(folder + kHeartbeatName));
  RETURN_IF_ERROR(pending.file().Write(
      fmt::format("{} {}\n", id, absl::ToUnixMicros(time))));
  return pending.PublishUnsynced();
}

absl::Time ReadHeartbeat(const std::string& folder, const std::string& id) {
  const auto file = File::Open(folder + kHeartbeatName, O_RDONLY | O_NONBLOCK);
  if (!file.ok()) return absl::InfinitePast();
  std::array<char, 64> bytes{};
  const std::string_view line(
      bytes.data(), file->ReadUpTo(0, bytes.data(), bytes.size()).value_or(0));
  if (!line.starts_with(id + " ") || !line.ends_with('\n'))
    return absl::InfinitePast();
  int64_t micros = 0;
  std::from_chars(&line[id.size() + 1], &line.back(), micros);
  return absl::FromUnixMicros(micros);
}

}  // namespace stowtable::snapshot
