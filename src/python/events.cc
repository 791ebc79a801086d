// Events on their way to `logging`. A store's thread only queues them, and runs
// no Python, so closing never waits for the GIL or for a handler. _events.py
// empties the queue.

#include <sys/eventfd.h>

#include <deque>

#include "python/calls.h"
#include "python/parts.h"

namespace stowtable::python {
namespace {

// Thread-safe. Nobody waits for the GIL while holding its lock.
class EventQueue {
 public:
  struct Item {
    std::string path;
    Event event;
    // How many events were dropped after this one.
    int64_t dropped = 0;
  };

  explicit EventQueue(int bell) : bell_(bell) {}

  void Push(const std::string& path, const Event& event) {
    const std::lock_guard lock(mutex_);
    if (items_.size() >= kCapacity) {
      ++items_.back().dropped;
      return;
    }
    items_.push_back({path, event});
    eventfd_write(bell_, 1);
  }

  std::optional<Item> Pop() {
    const std::lock_guard lock(mutex_);
    if (items_.empty()) return std::nullopt;
    Item item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

  size_t size() {
    const std::lock_guard lock(mutex_);
    return items_.size();
  }

 private:
  static constexpr size_t kCapacity = 1024;

  const int bell_;
  std::mutex mutex_;
  std::deque<Item> items_;
};

struct Events {
  std::shared_ptr<EventQueue> queue;
};

}  // namespace

void BindEvents(nb::module_& module) {
  nb::class_<Events>(module, "Events")
      .def("waiting", [](const Events& self) { return self.queue->size(); })
      .def("take", [](const Events& self) {
        const std::optional<EventQueue::Item> item = self.queue->Pop();
        if (!item) return nb::object(nb::none());
        return nb::object(nb::make_tuple(ToPython(item->path),
                                         ToPython(item->event), item->dropped));
      });
  // `bell` is an eventfd, which must stay open for the life of the process.
  module.def("watch_events", [](int bell) {
    const auto queue = std::make_shared<EventQueue>(bell);
    bindings::SetObserver(std::bind_front(&EventQueue::Push, queue));
    return Events{queue};
  });
}

}  // namespace stowtable::python
