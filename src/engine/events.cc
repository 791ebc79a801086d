#include "engine/events.h"

#include <pthread.h>

#include <atomic>
#include <deque>
#include <system_error>
#include <utility>

namespace stowtable::internal {

struct Events::Queue {
  static constexpr size_t kMostEvents = 1024;

  // Unset once it is stopped and empty.
  std::optional<Event> Take() {
    const MutexLock lock(mutex);
    while (events.empty() && is_open) changed.WaitFor(mutex, absl::Hours(1));
    if (events.empty()) return std::nullopt;
    // After the events that came before the loss.
    if (events.size() == 1 && dropped > 0) {
      const std::string message = fmt::format(
          "{} events were dropped, as the callback was too slow", dropped);
      events.push_back({.message = message,
                        .error = absl::ResourceExhaustedError(message),
                        .time = events.back().time});
      dropped = 0;
    }
    Event event = std::move(events.front());
    events.pop_front();
    return event;
  }

  void Serve(const std::function<void(const Event&)>& callback) {
    ::pthread_setname_np(::pthread_self(), "stow-events");
    for (bool more = true; more;) {
      try {
        const std::optional<Event> event = Take();
        more = event.has_value();
        if (more) callback(*event);
      } catch (const std::exception&) {
        // Nobody is there to hear of it, and the next event may fare better.
      }
    }
  }

  std::atomic<bool> is_open = false;  // changes under the mutex
  Mutex mutex;
  CondVar changed;
  std::deque<Event> events ABSL_GUARDED_BY(mutex);
  uint64_t dropped ABSL_GUARDED_BY(mutex) = 0;
  std::thread thread ABSL_GUARDED_BY(mutex);
};

Events::Events(const std::function<absl::Time()>& clock)
    : clock_(clock), queue_(std::make_shared<Queue>()) {}

bool Events::Start(std::function<void(const Event&)> callback) {
  if (!callback) return true;
  const MutexLock lock(queue_->mutex);
  try {
    queue_->thread =
        std::thread([queue = queue_, callback = std::move(callback)] {
          queue->Serve(callback);
        });
  } catch (const std::system_error&) {
    return false;
  }
  return queue_->is_open = true;
}

void Events::Stop() {
  std::thread thread;
  {
    const MutexLock lock(queue_->mutex);
    queue_->is_open = false;
    queue_->changed.NotifyAll();
    thread = std::move(queue_->thread);
  }
  if (thread.get_id() == std::this_thread::get_id()) thread.detach();
  if (thread.joinable()) thread.join();
}

void Events::Note(absl::FunctionRef<Event()> make) noexcept {
  if (!queue_->is_open) return;
  try {
    Event event = make();
    event.time = clock_();
    const MutexLock lock(queue_->mutex);
    if (queue_->events.size() >= Queue::kMostEvents) {
      ++queue_->dropped;
      return;
    }
    queue_->events.push_back(std::move(event));
    queue_->changed.NotifyAll();
  } catch (const std::bad_alloc&) {
    // The event is lost.
  }
}

void Events::NoteSnapshot(const SnapshotInfo& info,
                          absl::Duration took) noexcept {
  Note([&] {
    return Event{.kind = Event::Kind::kSnapshot,
                 .message = fmt::format("wrote {}, {} bytes, in {}", info.path,
                                        info.bytes, Rounded(took)),
                 .duration = took,
                 .bytes = info.bytes};
  });
}

void Events::NoteError(const char* job, const Status& error,
                       const TableName* table) noexcept {
  Note([&] {
    return Event{
        .kind = Event::Kind::kError,
        .message = fmt::format("{} failed: {}", job, Message(error)),
        .table = table != nullptr ? std::optional(*table) : std::nullopt,
        .error = error};
  });
}

std::string Rounded(absl::Duration duration) {
  return absl::FormatDuration(absl::Ceil(duration, absl::Microseconds(100)));
}

}  // namespace stowtable::internal
