// A replica of trainer.cc's model. It reads the trainer's snapshots in place,
// with no store and no lock, and moves to each new one. The folder may as well
// be a copy that rsync keeps up to date on another host.
//
//   example_replica STORE/snapshots EVENTS
//
// It stops once it serves a model that has seen that many events.

#include <stowtable/view.h>

#include <iostream>
#include <string>

#include "absl/time/clock.h"
#include "check.h"
#include "clicks.h"

namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);

// The trainer may not have written a snapshot with all its tables yet.
stowtable::View WaitForModel(const std::string& folder) {
  for (bool told = false;; told = true) {
    const auto view = stowtable::View::Open(folder);
    const absl::Status status =
        view.ok() ? view->GetTable({.shared_name = "offsets"}).status()
                  : view.status();
    if (status.ok()) return *view;
    if (!absl::IsNotFound(status)) Check(status);
    if (!told) std::cout << "waiting: " << status.message() << std::endl;
    absl::SleepFor(kPollInterval);
  }
}

// After an error the view still serves what it had.
void WaitForNewer(const stowtable::View& view) {
  for (;; absl::SleepFor(kPollInterval)) {
    const absl::StatusOr<bool> moved = view.Refresh();
    if (moved.value_or(false)) return;
    if (!moved.ok()) std::cerr << moved.status() << "\n";
  }
}

}  // namespace

int main(int argc, char** argv) {
  const int64_t events = argc == 3 ? std::atoll(argv[2]) : 0;
  if (events <= 0) {
    std::cerr << "usage: example_replica FOLDER EVENTS\n";
    return 2;
  }
  const stowtable::View view = WaitForModel(argv[1]);
  // Refresh moves both handles at once, so the offset is always the weights'.
  const auto weights =
      Check(view.GetTable<int64_t, float>({.shared_name = "weights"}));
  const auto offsets =
      Check(view.GetTable<std::string, int64_t>({.shared_name = "offsets"}));
  for (;; WaitForNewer(view)) {
    const int64_t offset = Check(offsets.Get("clicks")).value_or(0);
    std::cout << "offset " << offset << ": loss " << TestLoss(weights)
              << std::endl;
    if (offset >= events) return 0;
  }
}
