#include "support/pause.h"

#include <condition_variable>
#include <map>
#include <mutex>

namespace stowtable::test {
namespace {

std::mutex watches_mutex;
std::condition_variable watches_changed;
std::map<Spot, SpotWatch*> watches;

}  // namespace

SpotWatch::SpotWatch(Spot spot, bool stops) : spot_(spot), stops_(stops) {
  const std::lock_guard lock(watches_mutex);
  watches[spot] = this;
  spot_hook = Reach;
}

SpotWatch::~SpotWatch() {
  const std::lock_guard lock(watches_mutex);
  watches.erase(spot_);
  if (watches.empty()) spot_hook = nullptr;
}

void SpotWatch::Reach(Spot spot) {
  std::unique_lock lock(watches_mutex);
  if (!watches.contains(spot)) return;
  SpotWatch& watch = *watches[spot];
  const bool is_first = watch.threads_.empty();
  watch.threads_.insert(std::this_thread::get_id());
  watches_changed.notify_all();
  if (!is_first) return;
  // With a limit, so that a test which fails before Resume still ends.
  watches_changed.wait_for(lock, std::chrono::seconds(60),
                           [&watch] { return !watch.stops_; });
}

bool SpotWatch::WaitFor(size_t threads, std::chrono::milliseconds limit) {
  std::unique_lock lock(watches_mutex);
  return watches_changed.wait_for(lock, limit,
                                  [&] { return threads_.size() >= threads; });
}

void SpotWatch::Resume() {
  const std::lock_guard lock(watches_mutex);
  stops_ = false;
  watches_changed.notify_all();
}

}  // namespace stowtable::test
