#include "view/view_state.h"

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "absl/time/clock.h"
#include "base/status.h"
#include "snapshot/folder.h"
#include "snapshot/heartbeat.h"

namespace stowtable::internal {
namespace {

constexpr int64_t kNanosBetweenLooks = 50'000'000;
constexpr int64_t kNanosUntilStale = 250'000'000;
constexpr absl::Duration kWaitForFirstFile = absl::Seconds(5);
constexpr absl::Duration kWaitForTable = absl::Seconds(2);
constexpr absl::Duration kAgeOfStoppedFeed = absl::Seconds(5);

// Right to a few milliseconds, and far cheaper than a lookup.
int64_t CoarseNanos() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void Pause() {
  CheckInterrupt(Holding::kNothing);
  absl::SleepFor(absl::Milliseconds(10));
}

// A table of a view that never moves.
class FixedViewTable final : public TableHandle {
 public:
  explicit FixedViewTable(TableSourcePtr source)
      : TableHandle(source->options()), source_(std::move(source)) {}

  StatusOr<TableSourcePtr> Source() const override { return source_; }
  Status Find(const Column& keys, const Answers& answers) const override {
    return source_->Find(keys, answers);
  }

 private:
  const TableSourcePtr source_;
};

// A table of a folder's view. It holds no files between calls, so an idle
// handle does not keep deleted snapshots on the disk.
class FollowingViewTable final : public TableHandle {
 public:
  FollowingViewTable(const TableOptions& options,
                     std::shared_ptr<ViewState> view)
      : TableHandle(options), name_(options.name()), view_(std::move(view)) {}

  StatusOr<TableSourcePtr> Source() const override {
    ASSIGN_OR_RETURN(TableSourcePtr source, view_->Current()->Find(name_));
    if (SameType(source->options(), options())) return source;
    return Error(Code::kNotFound, "{} was {} and is now {}; get it again",
                 Describe(name_), DescribeType(options()),
                 DescribeType(source->options()));
  }

 private:
  const TableName name_;
  const std::shared_ptr<ViewState> view_;
};

}  // namespace

StatusOr<View> FollowFolder(const std::string& folder, bool is_feed) {
  // The program may change its working directory, and a follower lasts.
  std::error_code error;
  const std::string path = std::filesystem::absolute(folder, error);
  if (error) return ErrnoError(error.value(), "find", folder);
  StatusOr<snapshot::Chain> chain = snapshot::OpenNewest(path);
  for (const absl::Time limit = absl::Now() + kWaitForFirstFile;
       is_feed && absl::IsNotFound(chain.status());
       chain = snapshot::OpenNewest(path)) {
    if (absl::Now() > limit) {
      return Error(Code::kUnavailable,
                   "the feed in {} has no full file yet: its writer is still "
                   "writing one, has stopped, or has no feed_interval",
                   folder);
    }
    Pause();
  }
  if (absl::IsNotFound(chain.status())) {
    return Error(Code::kNotFound,
                 "there is nothing to follow: {}; a store has a feed once its "
                 "writer opens it with a feed_interval",
                 Message(chain.status()));
  }
  RETURN_IF_ERROR(chain.status());
  return Access::Make<View>(std::make_shared<ViewState>(
      ViewContent::Of(*std::move(chain)), path, /*follows=*/true));
}

std::shared_ptr<const ViewContent> ViewState::Current() {
  if (follows_) LookIfDue();
  return content_.Get();
}

// One thread looks, and the others go on with what there is. But after a long
// rest that is too old, and each looks for itself.
void ViewState::LookIfDue() {
  const int64_t now = CoarseNanos();
  int64_t began = turn_nanos_.load(std::memory_order_relaxed);
  const bool is_turn = now - began >= kNanosBetweenLooks &&
                       turn_nanos_.compare_exchange_strong(began, now);
  if (!is_turn && now - looked_nanos_ < kNanosUntilStale) return;
  CatchAsStatus([this] { return Refresh(); }).IgnoreError();
  // From its end, so that a slow folder leaves time for lookups.
  turn_nanos_ = looked_nanos_ = CoarseNanos();
}

StatusOr<AnyTable> ViewState::GetTable(const TableName& name) {
  const TableName wanted = Canonical(name);
  if (follows_ && !Current()->Find(wanted).ok()) WaitForFeed();
  ASSIGN_OR_RETURN(auto source, Current()->Find(wanted));
  if (folder.empty())
    return Access::Make<AnyTable>(std::make_shared<FixedViewTable>(source));
  return Access::Make<AnyTable>(std::make_shared<FollowingViewTable>(
      source->options(), shared_from_this()));
}

// A table that its writer has just made is not in the feed yet.
void ViewState::WaitForFeed() {
  const absl::Time start = absl::Now();
  const std::filesystem::path last = Current()->chain->last().info.path;
  if (!snapshot::ParseFeedName(last.filename()) || Age() > kAgeOfStoppedFeed)
    return;
  while (FreshAt() < start && absl::Now() < start + kWaitForTable) Pause();
}

StatusOr<bool> ViewState::Refresh() {
  // If another thread moves the view first, start again from there.
  while (!folder.empty()) {
    const auto current = content_.Get();
    ASSIGN_OR_RETURN(auto newer, snapshot::OpenNewer(folder, *current->chain));
    if (!newer) break;
    const bool is_new = newer->last().info.id != current->chain->last().info.id;
    const auto next =
        std::make_shared<ViewContent>(ViewContent::Of(*std::move(newer)));
    if (content_.Replace(current, next)) return is_new;
  }
  return false;
}

absl::Time ViewState::FreshAt() {
  const auto content = Current();
  if (folder.empty()) return content->time;
  return std::max(content->time, snapshot::ReadHeartbeat(
                                     folder, content->chain->last().info.id));
}

absl::Duration ViewState::Age() {
  const absl::Time fresh_at = FreshAt();
  return std::max(absl::Now() - fresh_at, absl::ZeroDuration());
}

}  // namespace stowtable::internal
