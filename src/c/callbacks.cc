#include "c/callbacks.h"

#include <cxxabi.h>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "c/fields.h"
#include "c/handles.h"

namespace stowtable::bindings {
namespace {

// Closing a store waits for each kind of callback, so exit has to know of them.
absl::Status CallUser(absl::FunctionRef<void()> call) {
  std::atomic<int>& running = CallbacksRunning();
  ++running;
  const absl::Cleanup leave = [&running] { --running; };
  try {
    call();
    return absl::OkStatus();
  } catch (const abi::__forced_unwind&) {
    // The thread is being cancelled, and glibc aborts if that is stopped.
    throw;
  } catch (const std::exception& exception) {
    return Error(Code::kCancelled, "the callback threw {}",
                 Quoted(exception.what()));
  } catch (...) {
    return absl::CancelledError("the callback threw an exception");
  }
}

}  // namespace

Progress ProgressOf(stowtable_progress progress, void* context) {
  if (progress == nullptr) return {};
  return [progress, context](int64_t done, int64_t total) {
    int go_on = 0;
    CallUser([&] { go_on = progress(context, done, total); }).IgnoreError();
    return go_on != 0;
  };
}

std::function<void(const Event&)> OnEventOf(stowtable_on_event on_event,
                                            void* context) {
  if (on_event == nullptr) return {};
  return [on_event, context](const Event& event) {
    // There is nobody to tell of a failure, such as a lack of memory.
    CatchAsStatus([&] {
      const stowtable_report report = ReportOf(event);
      return CallUser([&] { on_event(context, &report); });
    }).IgnoreError();
  };
}

absl::Status RunEdit(absl::FunctionRef<stowtable_error*()> edit) {
  stowtable_error* error = nullptr;
  const absl::Cleanup free_error = [&error] { stowtable_error_free(error); };
  RETURN_IF_ERROR(CallUser([&] { error = edit(); }));
  if (error == nullptr) return absl::OkStatus();
  return {static_cast<Code>(error->code), error->message};
}

}  // namespace stowtable::bindings
