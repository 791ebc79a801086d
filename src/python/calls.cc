#include "python/calls.h"

#include <cxxabi.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <exception>
#include <vector>

#include "base/interrupt.h"

namespace stowtable::python {
namespace {

// Taking the GIL from a busy thread costs milliseconds.
constexpr std::chrono::milliseconds kSignalCheckInterval(100);

thread_local bool in_callback = false;
thread_local std::vector<std::shared_ptr<void>> disposed;

// The module _signal, whose functions run no Python code, and so no handler.
nb::handle signals;

bool WithGil(bool restricted, absl::FunctionRef<bool()> body) {
  std::atomic<int>& running = bindings::CallbacksRunning();
  running += restricted ? 1 : 0;
  // Not a scoped guard: a thread that Python is ending has no GIL to release.
  const PyGILState_STATE state = PyGILState_Ensure();
  const bool was_in_callback = std::exchange(in_callback, restricted);
  bool go_on = false;
  try {
    go_on = PyErr_Occurred() == nullptr && body();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  in_callback = was_in_callback;
  PyGILState_Release(state);
  running -= restricted ? 1 : 0;
  return go_on;
}

// A handler may well write to the store or close it, so handlers run only while
// the library holds nothing. Plain Ctrl-C needs none run to be answered.
bool AnswerSignals(Holding holding) {
  // Python handles signals on its main thread alone.
  if (::gettid() != ::getpid()) return true;
  if (holding == Holding::kNothing && !in_callback) {
    return WithGil(false, [] { return PyErr_CheckSignals() == 0; });
  }
  return Callback([] {
    const nb::object handler = signals.attr("getsignal")(SIGINT);
    if (!handler.is(signals.attr("default_int_handler")) ||
        PyOS_InterruptOccurred() == 0) {
      return true;
    }
    PyErr_SetNone(PyExc_KeyboardInterrupt);
    return false;
  });
}

}  // namespace

void SetUpCalls() { signals = nb::module_::import_("_signal").release(); }

void Interruptibly(absl::FunctionRef<void()> body) {
  WithoutGil([body] {
    const InterruptScope scope(AnswerSignals);
    body();
  });
}

void WithoutGil(absl::FunctionRef<void()> body) {
  // The thread holds a lock of the library's, and so must not be parked below.
  if (in_callback) return body();
  PyThreadState* thread = PyEval_SaveThread();
  std::exception_ptr thrown;
  try {
    try {
      body();
    } catch (const std::exception&) {
      thrown = std::current_exception();
    }
    disposed.clear();
    PyEval_RestoreThread(thread);
  } catch (const abi::__forced_unwind&) {
    // Python ends a daemon thread that wants the GIL during shutdown. The
    // library's locks are free by now; unwinding further would abort.
    while (true) pause();
  }
  if (thrown) std::rethrow_exception(thrown);
}

void Dispose(std::shared_ptr<void> object) {
  disposed.push_back(std::move(object));
  // A destructor has nobody to raise an interrupt to.
  const InterruptScope hidden;
  WithoutGil([] {});
}

void Check(const absl::Status& status) {
  if (PyErr_Occurred() == nullptr) {
    if (status.ok()) return;
    nb::module_::import_("stowtable._errors")
        .attr("raise_status")(status.raw_code(), ToPython(Message(status)));
  }
  throw nb::python_error();
}

void RefuseInCallback() {
  if (!in_callback) return;
  Check(absl::FailedPreconditionError(
      "inside a transaction or a progress function, stores can only be "
      "read by key"));
}

bool Callback(absl::FunctionRef<bool()> body) { return WithGil(true, body); }

Progress ProgressOf(nb::handle function) {
  using Clock = std::chrono::steady_clock;
  const bool given = !function.is_none();
  return [function, given, next_check = Clock::time_point()](
             int64_t done, int64_t total) mutable {
    if (!given && Clock::now() < next_check) return true;
    next_check = Clock::now() + kSignalCheckInterval;
    return Callback([&] {
      return PyErr_CheckSignals() == 0 &&
             !(given && function(done, total).is(nb::handle(Py_False)));
    });
  };
}

}  // namespace stowtable::python
