// The caller's functions, as the C++ interface takes them.
//
// They may be written in C++, and throw. That cancels long work, fails an
// update, and is ignored for an event.

#pragma once

#include <functional>

#include "absl/status/status.h"
#include "stowtable/c.h"
#include "stowtable/options.h"

namespace stowtable::bindings {

// These two are empty for NULL.
Progress ProgressOf(stowtable_progress progress, void* context);
std::function<void(const Event&)> OnEventOf(stowtable_on_event on_event,
                                            void* context);

absl::Status RunEdit(stowtable_edit edit, void* context,
                     stowtable_transaction& transaction);

}  // namespace stowtable::bindings
