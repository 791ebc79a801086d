// Writes from which any one instant of a store can be told and checked.

#pragma once

#include <atomic>
#include <thread>

#include "api/fixture.h"

namespace stowtable {

// Step n writes n to eight keys of the table "a", and -n to the same keys of
// "b", in one commit. Key -1 always has the step.
class Ledger {
 public:
  static constexpr int64_t kKeys = 512;

  // Goes on from where the store is.
  explicit Ledger(const Store& store)
      : store_(store),
        a_(Must(store.OpenTable<int64_t, int64_t>({.shared_name = "a"}))),
        b_(Must(store.OpenTable<int64_t, int64_t>({.shared_name = "b"}))),
        step_(Must(a_.Get(-1)).value_or(0)) {}

  // The latest step that has been acknowledged.
  int64_t step() const { return step_; }

  absl::Status Write() {
    const int64_t step = step_ + 1;
    Ints keys = Range(step * 8 % kKeys, step * 8 % kKeys + 8);
    keys.push_back(-1);
    absl::Status status =
        store_.Apply(Commit()
                         .Insert(a_, keys, Ints(keys.size(), step))
                         .Insert(b_, keys, Ints(keys.size(), -step)));
    if (status.ok()) step_ = step;
    return status;
  }

  // What "a" holds after `step`.
  static IntMap After(int64_t step) {
    IntMap rows;
    for (int64_t n = std::max<int64_t>(1, step - kKeys); n <= step; ++n) {
      for (int64_t key = n * 8 % kKeys; key < n * 8 % kKeys + 8; ++key)
        rows[key] = n;
      rows[-1] = n;
    }
    return rows;
  }

  // The step that one Find shows. It throws unless all its rows are of that
  // step. `sign` is -1 for "b".
  static int64_t StepOf(const IntTable& table, int64_t sign = 1) {
    static const Ints keys = Range(-1, kKeys);
    Ints values(keys.size());
    const absl::Status found = table.Find(keys, 0, values);
    if (!found.ok()) throw std::runtime_error(found.ToString());
    const int64_t step = sign * values[0];
    for (int64_t key = 0; key < kKeys; ++key) {
      const int64_t back = (step + kKeys - key / 8) % (kKeys / 8);
      if (sign * values[key + 1] != std::max<int64_t>(step - back, 0))
        throw std::runtime_error("the rows are not those of one step");
    }
    return step;
  }

  // The same for a view that does not move, whose tables must agree.
  static int64_t StepOf(const View& view) {
    const int64_t step =
        StepOf(Must(view.GetTable<int64_t, int64_t>({"", "a"})));
    if (StepOf(Must(view.GetTable<int64_t, int64_t>({"", "b"})), -1) != step)
      throw std::runtime_error("the view holds half of a commit");
    return step;
  }

 private:
  const Store store_;
  const IntTable a_;
  const IntTable b_;
  std::atomic<int64_t> step_;
};

// Calls `work` again and again on a thread, while it lives.
class Repeating {
 public:
  explicit Repeating(std::function<void()> work)
      : thread_([work = std::move(work)](const std::stop_token& stop) {
          while (!stop.stop_requested()) work();
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace stowtable
