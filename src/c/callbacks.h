// The caller's functions, as the C++ interface takes them.
//
// They may be written in C++, and throw. That cancels long work, fails an
// update, and is ignored for an event.

#pragma once

#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "stowtable/c.h"
#include "stowtable/options.h"

namespace stowtable::bindings {

// These two are empty for NULL.
Progress ProgressOf(stowtable_progress progress, void* context);
std::function<void(const Event&)> OnEventOf(stowtable_on_event on_event,
                                            void* context);

// `edit` calls the caller's function, whose error this frees.
absl::Status RunEdit(absl::FunctionRef<stowtable_error*()> edit);

}  // namespace stowtable::bindings
