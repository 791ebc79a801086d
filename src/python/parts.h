// The parts of the module. Each is defined in the file of its name.

#pragma once

#include <nanobind/nanobind.h>

namespace stowtable::python {

void BindTables(nanobind::module_& module);
void BindStores(nanobind::module_& module);
void BindCommits(nanobind::module_& module);
void BindEmbeddings(nanobind::module_& module);
void BindDlpack(nanobind::module_& module);
void BindEvents(nanobind::module_& module);
void BindFormats(nanobind::module_& module);
void PlugInParquet();
void BindOps(nanobind::module_& module);
void BindCommand(nanobind::module_& module);

}  // namespace stowtable::python
