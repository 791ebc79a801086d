#include "engine/feed_chain.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/time/clock.h"
#include "rows/merge_policy.h"

namespace stowtable::internal {
namespace {

// Filters make a small delta almost free to pass, so deltas merge in fours, and
// a row is rewritten once each time its file grows fourfold. While a full file
// is written the folder holds the old one, the dead rows and the new one, which
// is 2.4 times the tables.
constexpr MergePolicy kFeedPolicy{.ratio = 3, .dead_per_live = 0.4};

}  // namespace

size_t FeedChain::complete() const {
  return std::ranges::find_if(links_,
                              [](const FeedLink& link) { return !link.file; }) -
         links_.begin();
}

std::vector<FeedLink>::iterator FeedChain::Find(const snapshot::Parent& place) {
  return std::ranges::find_if(
      links_, [&](const FeedLink& link) { return link.place.get() == &place; });
}

bool FeedChain::SetFile(const snapshot::Parent& place,
                        snapshot::SnapshotFile file) {
  const auto link = Find(place);
  if (link == links_.end()) return false;
  link->file = std::move(file);
  return true;
}

std::vector<FeedLink> FeedChain::CutFrom(const snapshot::Parent& place) {
  const auto first = Find(place);
  std::vector<FeedLink> cut(first, links_.end());
  links_.erase(first, links_.end());
  return cut;
}

// Of the oldest `count` links.
bool FeedChain::HoldsTooMuchDead(size_t count) const {
  // Less is not worth the syncs.
  constexpr double kNegligibleBytes = 16 << 10;
  std::vector<snapshot::SnapshotFile> files;
  double bytes = 0;
  for (const FeedLink& link : std::span(links_).first(count)) {
    files.push_back(link.file.value());
    bytes += static_cast<double>(files.back().info.bytes);
  }
  // If they do not join, the merge will say so.
  const auto live = static_cast<double>(snapshot::LiveBytes(files).value_or(0));
  return bytes - live >=
         std::max(kFeedPolicy.dead_per_live * live, kNegligibleBytes);
}

std::optional<FeedMerge> FeedChain::BeginMerge() {
  // The newest stretch of links that are written and free.
  size_t end = links_.size();
  while (end > 0 && !links_[end - 1].file) --end;
  std::vector<uint64_t> sizes;
  for (size_t i = end; i > 0; --i) {
    const FeedLink& link = links_[i - 1];
    if (!link.file || link.is_being_merged || link.next_try > absl::Now())
      break;
    sizes.push_back(link.file->info.bytes);
  }
  const bool takes_all =
      end > 1 && sizes.size() == end && HoldsTooMuchDead(end);
  const size_t count =
      takes_all ? end : LayersToMerge(sizes, kFeedPolicy.ratio);
  if (count == 0) return std::nullopt;

  const auto inputs = std::span(links_).subspan(end - count, count);
  FeedMerge merge{count < end ? links_[end - count - 1].place : nullptr,
                  {inputs.begin(), inputs.end()}};
  for (FeedLink& link : inputs) link.is_being_merged = true;
  return merge;
}

// A cut starts at a link with no file. So in these two, the inputs are all
// there or all gone.
bool FeedChain::EndMerge(const FeedMerge& merge, FeedLink merged) {
  const auto first = Find(*merge.inputs.front().place);
  if (first == links_.end()) return false;
  *first = std::move(merged);
  links_.erase(first + 1, first + std::ssize(merge.inputs));
  return true;
}

void FeedChain::AbandonMerge(const FeedMerge& merge, const Status& failure,
                             absl::Time next_try) {
  const auto first = Find(*merge.inputs.front().place);
  if (first == links_.end()) return;
  for (FeedLink& link : std::span(first, merge.inputs.size()))
    link.is_being_merged = false;
  first->failure = failure;
  first->next_try = next_try;
}

Status FeedChain::failure() const {
  Status first;
  for (const FeedLink& link : links_) first.Update(link.failure);
  return first;
}

}  // namespace stowtable::internal
