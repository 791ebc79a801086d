// Writes to several tables, gathered and then applied.

#include "python/calls.h"
#include "python/parts.h"

namespace stowtable::python {
namespace {

using PyCommit = Held<Commit>;

template <typename Add>
void AddToCommit(PyCommit& self, const Add& add) {
  Read([&] {
    return self.Locked([&](Commit& commit) {
      return CatchAsStatus([&] {
        add(commit);
        return absl::OkStatus();
      });
    });
  });
}

template <auto kWrite>
void CommitWrite(PyCommit& self, const Held<AnyTable>& held, nb::handle keys,
                 nb::handle values) {
  const AnyTable& table = held.get();
  const Rows rows(table.options(), keys, values);
  AddToCommit(self, [&](Commit& commit) {
    (commit.*kWrite)(table, rows.keys, rows.values);
  });
}

void CommitRemove(PyCommit& self, const Held<AnyTable>& held, nb::handle keys) {
  const AnyTable& table = held.get();
  const Input input(keys, table.options().key_dtype);
  AddToCommit(self, [&](Commit& commit) { commit.Remove(table, input); });
}

void CommitApply(PyCommit& self, const Held<Store>& held, nb::handle write) {
  const Store& store = held.get();
  const WriteOptions options = WriteOptionsOf(write);
  Run([&] {
    return self.Locked([&](Commit& commit) {
      RETURN_IF_ERROR(store.Apply(commit, options));
      commit = {};
      return absl::OkStatus();
    });
  });
}

}  // namespace

void BindCommits(nb::module_& module) {
  nb::class_<PyCommit>(module, "Commit")
      .def("insert", CommitWrite<&Commit::Insert>)
      .def("accumulate", CommitWrite<&Commit::Accumulate>)
      .def("remove", CommitRemove)
      .def("apply", CommitApply);
  module.def("new_commit", [] { return Hold(Commit(), nullptr); });
}

}  // namespace stowtable::python
