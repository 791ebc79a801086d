#include "base/interrupt.h"

#include <memory>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/checks.h"

namespace stowtable {
namespace {

using Clock = std::chrono::steady_clock;

// An answer can be dear: Python's must wait for the GIL.
constexpr std::chrono::milliseconds kBeforeFirstQuestion(250);
constexpr std::chrono::milliseconds kBetweenQuestions(100);

thread_local InterruptScope* innermost_scope = nullptr;

}  // namespace

InterruptScope::InterruptScope(GoOn go_on)
    : go_on_(std::move(go_on)), outer_(std::exchange(innermost_scope, this)) {
  if (go_on_) next_question_ = Clock::now() + kBeforeFirstQuestion;
}

InterruptScope::~InterruptScope() { innermost_scope = outer_; }

void CheckInterrupt(Holding holding) {
  InterruptScope* const scope = innermost_scope;
  if (scope == nullptr || !scope->go_on_) return;
  if (!scope->stopped_ && Clock::now() >= scope->next_question_) {
    // The function may call the library, which must not ask it in turn.
    const InterruptScope hidden;
    scope->stopped_ = !scope->go_on_(holding);
    scope->next_question_ = Clock::now() + kBetweenQuestions;
  }
  if (scope->stopped_) throw Interrupted();
}

std::unique_lock<Mutex> LockInterruptibly(Mutex& mutex) {
  while (true) {
    if (auto lock = mutex.TryLockFor(kInterruptibleWait)) return lock;
    ReachSpot(Spot::kWaitsForLock);
    CheckInterrupt();
  }
}

Status BlockingWork::Run(const Work& work) {
  const auto stop = std::make_shared<std::atomic<bool>>(false);
  if (innermost_scope == nullptr) return work(*stop);
  std::shared_future<Status> result;
  try {
    const MutexLock lock(mutex_);
    std::erase_if(running_, [](const auto& earlier) {
      return earlier.wait_for(std::chrono::seconds(0)) ==
             std::future_status::ready;
    });
    running_.reserve(running_.size() + 1);
    result = running_.emplace_back(std::async(std::launch::async, [work, stop] {
      const InterruptScope scope([&stop](Holding) { return !*stop; });
      return CatchAsStatus([&] { return work(*stop); });
    }));
  } catch (const std::system_error&) {
    return absl::ResourceExhaustedError("cannot start a thread");
  }
  const absl::Cleanup stop_it = [&stop] { *stop = true; };
  while (result.wait_for(absl::ToChronoMilliseconds(kInterruptibleWait)) !=
         std::future_status::ready) {
    CheckInterrupt(Holding::kNothing);
  }
  return result.get();
}

void BlockingWork::WaitForAll() {
  const MutexLock lock(mutex_);
  for (const auto& result : running_) result.wait();
  running_.clear();
}

}  // namespace stowtable
