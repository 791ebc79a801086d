// The stowtable command, which _stowtable_command.py starts.

#include "cli/run.h"
#include "python/calls.h"
#include "python/parts.h"

namespace stowtable::python {

void BindCommand(nb::module_& module) {
  module.def("run_command", [](nb::handle words) {
    const std::vector<std::string> arguments = VectorOf(words, TextOf);
    int status = 0;
    // Not Interruptibly, since the command answers signals itself.
    WithoutGil([&] { status = cli::Run(arguments); });
    // Raises what a fault in the code for Parquet may have left pending.
    Check(absl::OkStatus());
    return status;
  });
}

}  // namespace stowtable::python
