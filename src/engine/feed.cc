#include "engine/feed.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/checks.h"
#include "base/file.h"
#include "snapshot/folder.h"
#include "snapshot/heartbeat.h"

namespace stowtable::internal {
namespace {

// Past this, deltas wait for merges. Readers refuse twice as many.
constexpr size_t kMostLinks = snapshot::kMaxChainFiles / 2;
// Past this, Close waits for merges, or a store that is only ever open for a
// moment would never get one done.
constexpr size_t kMostLinksAtClose = 48;

// None unless all its files are a feed's.
std::vector<FeedLink> LinksOf(const snapshot::Chain& chain) {
  std::vector<FeedLink> links;
  for (const snapshot::SnapshotFile& file : chain.files()) {
    const auto place =
        std::make_shared<snapshot::Parent>(snapshot::Parent::Of(file));
    const auto steps = snapshot::ParseFeedName(place->file_name);
    if (!steps) return {};
    links.push_back({place, *steps, file});
  }
  return links;
}

// About what the tables take that go into a file whole, as far as that can be
// told without reading them.
uint64_t BytesOfWholeTables(const TableSources& tables,
                            const snapshot::Parent* parent) {
  // For the index, and a write time.
  constexpr size_t kExtraBytes = 16;
  uint64_t bytes = 0;
  for (const auto& table : tables) {
    const TableState* earlier = snapshot::StateIn(parent, table->options());
    if (earlier != nullptr &&
        earlier->position.generation == table->state().position.generation) {
      continue;
    }
    const Layout layout = LayoutOf(table->options());
    const bool is_fixed =
        std::max(layout.key_width, layout.value_width) != kVariableWidth;
    bytes += table->state().rows * kExtraBytes +
             (is_fixed ? table->state().rows *
                             (layout.key_width + layout.value_width)
                       : table->DiskBytes());
  }
  return bytes;
}

// Filling a disk that the store shares would stop its writes. So some is left
// for those that are made meanwhile.
Status CheckRoomIn(const std::string& folder, uint64_t bytes) {
  if (FreeBytes(folder) >= bytes + bytes / 4) return OkStatus();
  return ErrnoError(ENOSPC, "write a large file to", folder);
}

void Delete(const FeedLink& link) {
  // One that stays is met again at the next opening.
  if (link.file) ::unlink(link.file->info.path.c_str());
}

}  // namespace

Feed::Feed(Source source, std::string folder, absl::Duration interval,
           Events& events)
    : source_(std::move(source)),
      folder_(std::move(folder)),
      interval_(interval),
      events_(events),
      unless_finishing_([this](int64_t, int64_t) { return !is_finishing_; }),
      fresh_at_(source_.clock()) {}

Status Feed::Start() {
  const absl::Duration period =
      std::clamp(interval_ / 8, absl::Milliseconds(1), absl::Milliseconds(100));
  for (Worker& thread : threads_) {
    if (!thread.Start("stow-feeder", period, [this] { Work(); }))
      return absl::ResourceExhaustedError("cannot start the feed's threads");
  }
  threads_[0].Wake();
  return OkStatus();
}

void Feed::Finish() noexcept {
  is_finishing_ = true;
  for (Worker& thread : threads_) thread.Stop();
  is_finishing_ = false;
  const auto is_long = [this] {
    const MutexLock lock(mutex_);
    may_have_merge_ = true;
    return chain_.links().size() > kMostLinksAtClose;
  };
  try {
    while (is_long() && MergeIfDue()) {
    }
    Publish();
  } catch (const std::bad_alloc&) {
    // The next opening publishes the rest.
  }
  lock_.reset();
}

void Feed::AddTo(StoreStats& stats) const {
  stats.background_error.Update(publishing_.result());
  stats.background_error.Update(merging_.result());
  stats.feed_bytes_written = bytes_written_;
  const absl::Time now = source_.clock();
  const MutexLock lock(mutex_);
  stats.feed_lag = std::max(now - fresh_at_, absl::ZeroDuration());
}

void Feed::Work() {
  // Memory can run out even while a failure is being dealt with.
  absl::Cleanup distrust = [this] { must_start_again_ = true; };
  for (bool more = true; more && !is_finishing_;) {
    const bool publishes = TakeTurnToPublish();
    if (publishes) Publish();
    more = MergeIfDue() || CheckInherited() || publishes;
  }
  std::move(distrust).Cancel();
}

bool Feed::TakeTurnToPublish() {
  if (!publishing_.IsRested(absl::Seconds(10))) return false;
  const auto now = std::chrono::steady_clock::now();
  const MutexLock lock(mutex_);
  if (is_planning_ ||
      (last_turn_ && absl::FromChrono(now - *last_turn_) < interval_))
    return false;
  last_turn_ = now;
  is_planning_ = true;
  return true;
}

// Steps are planned one at a time, and then written side by side.
void Feed::Publish() {
  const absl::Time start = absl::Now();
  ++busy_threads_;
  const absl::Cleanup rest = [this] { --busy_threads_; };
  const auto step = [this] {
    const absl::Cleanup end_turn = [this] { is_planning_ = false; };
    return CatchAsStatus([this] { return PlanStep(); });
  }();
  Status status = step.status();
  if (step.ok() && *step) {
    status = CatchAsStatus([&] { return WriteStep(**step); });
    if (!status.ok()) Abandon(*(*step)->place);
  }
  if (!status.ok()) {
    publishing_.NoteResult(status);
    return publishing_.RestAfter(absl::Now() - start);
  }
  std::vector<std::string> superseded;
  bool is_complete = false;
  if (const MutexLock lock(mutex_); chain_.complete() > 0) {
    superseded.swap(superseded_);
    is_complete = chain_.complete() == chain_.links().size();
  }
  // A delta above a file that may yet fail again has mended nothing.
  if (is_complete) publishing_.NoteResult(status);
  for (const std::string& path : superseded) ::unlink(path.c_str());
}

// Unset if there is nothing to write.
StatusOr<std::optional<Feed::Step>> Feed::PlanStep() {
  RETURN_IF_ERROR(source_.check());
  if (must_start_again_.exchange(false) || !IsInPlace())
    RETURN_IF_ERROR(Attach());
  // In this order, so that the view has all that was acknowledged by `now`.
  const absl::Time now = source_.clock();
  const uint64_t changes = source_.changes();
  Step step{.plan = {.time = now,
                     .after = highest_order_,
                     .whole_store = source_.is_whole_store}};
  bool is_unchanged = false;
  {
    const MutexLock lock(mutex_);
    if (chain_.links().size() >= kMostLinks) {
      return Error(Code::kResourceExhausted,
                   "{} has {} files, and waits for them to be merged", folder_,
                   kMostLinks);
    }
    step.parent = chain_.top();
    is_unchanged = changes_seen_ == changes;
  }
  if (!is_unchanged) {
    ASSIGN_OR_RETURN(step.tables, source_.view());
    is_unchanged = step.parent != nullptr && step.parent->Matches(step.tables);
  }
  if (!is_unchanged) {
    highest_order_ = snapshot::OrderOf(step.plan, step.parent.get());
    step.place = std::make_shared<snapshot::Parent>(snapshot::Parent{
        step.plan.id, snapshot::FeedName(*highest_order_, 1), *highest_order_,
        snapshot::Parent::TablesOf(step.tables)});
  }
  {
    const MutexLock lock(mutex_);
    // A merge keeps the id of the top. A failure may have cut it off, though.
    const auto top = chain_.top();
    if (step.parent != nullptr &&
        (top == nullptr || top->id != step.parent->id))
      return std::nullopt;
    if (!is_unchanged) chain_.Append({step.place});
    changes_seen_ = changes;
    if (!is_unchanged) return step;
    if (chain_.complete() < chain_.links().size()) return std::nullopt;
    fresh_at_ = now;
  }
  RETURN_IF_ERROR(
      snapshot::WriteHeartbeat(folder_, ToHex(BytesOf(step.parent->id)), now));
  return std::nullopt;
}

// Whether the folder and the chain's files are still there.
bool Feed::IsInPlace() const {
  if (!locked_folder_ ||
      FileId::At(folder_).value_or(FileId()) != locked_folder_)
    return false;
  // Under the lock, since a merge deletes files that were links just before.
  const MutexLock lock(mutex_);
  return std::ranges::all_of(chain_.links(), [](const FeedLink& link) {
    return !link.file || link.file->blocks->IsAt(link.file->info.path);
  });
}

// Takes the folder. At opening it carries on with the chain there, and later,
// when files are lost or damaged, it starts a new one.
Status Feed::Attach() {
  lock_.reset();
  locked_folder_.reset();
  RETURN_IF_ERROR(MakeDirectory(folder_));
  ASSIGN_OR_RETURN(lock_, snapshot::LockFolder(folder_));
  ASSIGN_OR_RETURN(const FileId id, FileId::At(folder_));
  ASSIGN_OR_RETURN(const auto names, ListDirectory(folder_));
  ASSIGN_OR_RETURN(const auto highest, snapshot::HighestOrder(folder_));
  std::vector<FeedLink> links;
  if (!highest_order_) {
    if (const auto chain = snapshot::OpenNewest(folder_); chain.ok())
      links = LinksOf(*chain);
  }
  highest_order_ = std::max(highest_order_, highest);

  merging_.NoteResult(OkStatus());
  // Their files are closed after the lock.
  FeedChain old;
  std::vector<snapshot::SnapshotFile> unchecked;
  const MutexLock lock(mutex_);
  std::swap(old, chain_);
  std::swap(unchecked, inherited_);
  changes_seen_.reset();
  superseded_.clear();
  for (const std::string& name : names) {
    const auto has_name = [&](const FeedLink& link) {
      return link.place->file_name == name;
    };
    if (snapshot::ParseFeedName(name) && std::ranges::none_of(links, has_name))
      superseded_.push_back(folder_ + "/" + name);
  }
  for (const FeedLink& link : links) {
    inherited_.push_back(link.file.value());
    chain_.Append(link);
    fresh_at_ = link.file.value().info.time;
  }
  may_have_merge_ = true;
  locked_folder_ = id;
  return OkStatus();
}

StatusOr<snapshot::SnapshotFile> Feed::WriteFile(const Step& step) {
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const SnapshotInfo info,
                   snapshot::WriteAfter(step.parent.get(), PathOf(*step.place),
                                        step.tables, step.plan));
  bytes_written_ += info.bytes;
  if (step.parent == nullptr) events_.NoteSnapshot(info, absl::Now() - start);
  return snapshot::OpenSnapshotFile(info.path);
}

Status Feed::WriteStep(const Step& step) {
  ReachSpot(Spot::kFeedWillWrite);
  RETURN_IF_ERROR(
      CheckRoomIn(folder_, BytesOfWholeTables(step.tables, step.parent.get())));
  ASSIGN_OR_RETURN(const snapshot::SnapshotFile file, WriteFile(step));
  const MutexLock lock(mutex_);
  if (!chain_.SetFile(*step.place, file)) ::unlink(file.info.path.c_str());
  if (const size_t complete = chain_.complete(); complete > 0) {
    // A heartbeat may have vouched for that file since.
    fresh_at_ = std::max(fresh_at_,
                         chain_.links()[complete - 1].file.value().info.time);
  }
  may_have_merge_ = true;
  return OkStatus();
}

// Says whether it has merged anything.
bool Feed::MergeIfDue() {
  std::optional<FeedMerge> merge;
  {
    const MutexLock lock(mutex_);
    if (!may_have_merge_ || busy_threads_ + 1 >= threads_.size()) return false;
    merge = chain_.BeginMerge();
    may_have_merge_ = merge || !chain_.failure().ok();
    if (!merge) return false;
    ++busy_threads_;
  }
  const absl::Cleanup rest = [this] { --busy_threads_; };
  const absl::Time start = absl::Now();
  const StatusOr<FeedLink> merged =
      CatchAsStatus([&] { return WriteMerged(*merge); });
  bool has_replaced = false;
  Status failure;
  {
    const MutexLock lock(mutex_);
    may_have_merge_ = true;
    if (merged.ok()) {
      has_replaced = chain_.EndMerge(*merge, *merged);
    } else if (absl::IsCancelled(merged.status())) {
      chain_.AbandonMerge(*merge, OkStatus(), absl::InfinitePast());
    } else {
      const absl::Time now = absl::Now();
      chain_.AbandonMerge(*merge, merged.status(),
                          now + std::max(9 * (now - start), absl::Seconds(1)));
    }
    failure = chain_.failure();
  }
  merging_.NoteResult(failure);
  if (absl::IsDataLoss(merged.status())) must_start_again_ = true;
  if (has_replaced) std::ranges::for_each(merge->inputs, Delete);
  if (merged.ok() && !has_replaced) Delete(*merged);
  return merged.ok();
}

StatusOr<FeedLink> Feed::WriteMerged(const FeedMerge& merge) {
  ReachSpot(Spot::kFeedWillMerge);
  RETURN_IF_ERROR(source_.check());
  std::vector<snapshot::SnapshotFile> files;
  uint64_t steps = 0;
  uint64_t bytes = 0;
  for (const FeedLink& input : merge.inputs) {
    files.push_back(input.file.value());
    steps += input.steps;
    bytes += files.back().info.bytes;
  }
  if (merge.parent == nullptr) {
    ASSIGN_OR_RETURN(bytes, snapshot::LiveBytes(files));
  }
  RETURN_IF_ERROR(CheckRoomIn(folder_, bytes));
  const auto place =
      std::make_shared<snapshot::Parent>(*merge.inputs.back().place);
  place->file_name = snapshot::FeedName(place->order, steps);
  Step step{merge.parent,
            place,
            {},
            {.whole_store = files.back().info.whole_store,
             .progress = unless_finishing_}};
  step.plan.StandInFor(files.back());
  ASSIGN_OR_RETURN(step.tables, snapshot::JoinDeltas(files));
  ASSIGN_OR_RETURN(snapshot::SnapshotFile file, WriteFile(step));
  return FeedLink{place, steps, std::move(file)};
}

// Deltas do not wait for this. Says whether there was a file to check.
bool Feed::CheckInherited() {
  snapshot::SnapshotFile file;
  {
    const MutexLock lock(mutex_);
    // Merges come first, and need a thread of their own.
    if (inherited_.empty() || busy_threads_ > 0) return false;
    file = std::move(inherited_.back());
    inherited_.pop_back();
    ++busy_threads_;
  }
  const absl::Cleanup rest = [this] { --busy_threads_; };
  Meter meter(unless_finishing_, 0);
  const Status status = CatchAsStatus([&] { return file.Check(meter); });
  if (absl::IsDataLoss(status)) {
    // The store has all that the chain had.
    must_start_again_ = true;
    events_.NoteError("reading the feed", status);
  }
  return true;
}

// For a link whose file could not be written. No follower has seen those above.
void Feed::Abandon(const snapshot::Parent& place) {
  std::vector<FeedLink> cut;
  {
    const MutexLock lock(mutex_);
    changes_seen_.reset();
    cut = chain_.CutFrom(place);
  }
  ::unlink(PathOf(place).c_str());
  std::ranges::for_each(cut, Delete);
}

}  // namespace stowtable::internal
