#include "python/calls.h"
#include "python/parts.h"
#include "stowtable/c.h"

// The package's own plumbing. _core.pyi describes it, and the modules beside
// that check every argument's type and shape before it gets here.
NB_MODULE(_core, module) {
  namespace python = stowtable::python;
  // Handles that daemon threads hold at exit are no fault.
  nanobind::set_leak_warnings(false);
  python::SetUpCalls();
  module.attr("version") = stowtable_version();
  python::BindTables(module);
  python::BindStores(module);
  python::BindCommits(module);
  python::BindEmbeddings(module);
  python::BindDlpack(module);
  python::BindEvents(module);
  python::BindFormats(module);
  python::BindOps(module);
  python::BindCommand(module);
}
