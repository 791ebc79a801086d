#include "recovery/history.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

// A snapshot must not hold writes that the store then lost, or the next delta
// would build on a past that never was.
absl::Status CheckNotAhead(const Tables& snapshot, const History& history,
                           const Model& found) {
  const auto last =
      std::find_if(history.rbegin(), history.rend(),
                   [&](const Call& call) { return call.step.after == found; });
  const bool known = std::any_of(last, history.rend(), [&](const Call& call) {
    return call.step.after.tables == snapshot;
  });
  if (known) return absl::OkStatus();
  return absl::InternalError("it holds no state that the store has been in");
}

absl::Status CheckSnapshots(const std::string& root, const Image& image,
                            const History& history, size_t position,
                            Aftermath& aftermath) {
  for (const Call& call : history) {
    const std::string& file = call.step.snapshot;
    if (file.empty() || (call.returned > position && !image.contains(file))) {
      continue;
    }
    RETURN_IF_ERROR(
        At(file,
           CheckSame(ReadTables(View::Open(fmt::format("{}/{}", root, file))),
                     call.step.after.tables)));
  }
  if (const auto fed = ReadTables(View::Open(StoreIn(root) + "/feed"));
      !absl::IsNotFound(fed.status())) {
    RETURN_IF_ERROR(
        At("the feed", fed.ok() ? CheckNotAhead(*fed, history, aftermath.model)
                                : fed.status()));
  }
  const absl::StatusOr<Tables> newest =
      ReadTables(View::Open(StoreIn(root) + "/snapshots"));
  if (absl::IsNotFound(newest.status())) return absl::OkStatus();
  aftermath.has_automatic_snapshot = true;
  return At("the automatic snapshot",
            newest.ok() ? CheckNotAhead(*newest, history, aftermath.model)
                        : newest.status());
}

}  // namespace

std::vector<Model> AllowedStates(const History& history, size_t position,
                                 Crash crash) {
  std::vector<Model> allowed;
  for (const Call& call : history) {
    if (call.began > position) break;
    if (call.returned <= position &&
        (call.step.synced || crash == Crash::kKill)) {
      allowed.clear();
    }
    allowed.push_back(call.step.after);
  }
  return allowed;
}

absl::StatusOr<Aftermath> CheckAftermath(const Image& image,
                                         const History& history,
                                         size_t position, Crash crash) {
  const TempDir root;
  WriteImage(image, root.path());
  Aftermath aftermath;
  absl::StatusOr<Model> found =
      Inspect(root.path(), OpenMode::kCreateIfMissing);
  if (absl::IsDataLoss(found.status()) && crash >= Crash::kZeros) {
    aftermath.needed_recovery = true;
    const std::string refusal = found.status().ToString();
    RETURN_IF_ERROR(At("Recover after " + refusal,
                       Store::Recover(StoreIn(root.path())).status()));
    found = Inspect(root.path());
  }
  RETURN_IF_ERROR(found.status());
  aftermath.model = *std::move(found);
  RETURN_IF_ERROR(
      At(aftermath.needed_recovery ? "after Recover" : "after Open",
         CheckAmong(aftermath.model, AllowedStates(history, position, crash))));
  RETURN_IF_ERROR(
      CheckSnapshots(root.path(), image, history, position, aftermath));
  return aftermath;
}

}  // namespace stowtable::test
