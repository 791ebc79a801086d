// Tables, cursors and transactions.

#include "python/calls.h"
#include "python/parts.h"

namespace stowtable::python {
namespace {

using PyTable = Held<AnyTable>;

using PyTransaction = Held<Transaction*>;

// The arguments of a find. `values` is an array to fill, or for strings the
// tuple (count, as bytes); `found` is an array, which may be empty.
class Lookup {
 public:
  Lookup(const TableOptions& table, nb::handle keys, nb::handle default_value,
         nb::handle values, nb::handle found)
      : keys_(keys, table.key_dtype),
        default_(default_value, table.value_dtype),
        found_(found, true),
        values_(values),
        strings_(table.value_dtype),
        out_(strings_) {
    if (table.value_dtype == DType::kString) {
      strings_.Resize(IntOf(values[0]));
      out_ = strings_;
    } else {
      const auto bytes = numbers_.emplace(values, true).as<char>();
      out_ = {table.value_dtype, bytes.data(),
              bytes.size() / DTypeSize(table.value_dtype)};
    }
  }

  Elements keys() const { return keys_; }
  Elements default_value() const { return default_; }
  MutableElements out() const { return out_; }
  std::span<uint8_t> found() const { return found_.as<uint8_t>(); }

  // The array, or a list of strings.
  nb::object Values() const {
    if (numbers_) return nb::borrow(values_);
    return ToPython(strings_, BoolOf(values_[1]));
  }

 private:
  Input keys_;
  Input default_;
  Buffer found_;
  nb::handle values_;
  std::optional<Buffer> numbers_;
  Array strings_;
  MutableElements out_;
};

nb::object TableFind(const PyTable& self, nb::handle keys,
                     nb::handle default_value, nb::handle values,
                     nb::handle found) {
  const AnyTable& table = self.get();
  const Lookup lookup(table.options(), keys, default_value, values, found);
  Read([&] {
    return table.Find(lookup.keys(), lookup.default_value(), lookup.out(),
                      lookup.found());
  });
  return lookup.Values();
}

nb::object TableFindOrInsert(const PyTable& self, nb::handle keys,
                             nb::handle default_value, nb::handle values,
                             nb::handle found, nb::handle write) {
  const AnyTable& table = self.get();
  const Lookup lookup(table.options(), keys, default_value, values, found);
  const WriteOptions options = WriteOptionsOf(write);
  Run([&] {
    return table.FindOrInsert(lookup.keys(), lookup.default_value(),
                              lookup.out(), lookup.found(), options);
  });
  return lookup.Values();
}

void TableContains(const PyTable& self, nb::handle keys, nb::handle found) {
  const AnyTable& table = self.get();
  const Input input(keys, table.options().key_dtype);
  const Buffer mask(found, true);
  Read([&] { return table.Contains(input, mask.as<uint8_t>()); });
}

void TableAssignIds(const PyTable& self, nb::handle keys, nb::handle ids,
                    nb::handle write) {
  const AnyTable& table = self.get();
  const Input input(keys, table.options().key_dtype);
  const Buffer out(ids, true);
  const WriteOptions options = WriteOptionsOf(write);
  Run([&] { return table.AssignIds(input, out.as<int64_t>(), options); });
}

template <auto kWrite>
void TableWrite(const PyTable& self, nb::handle keys, nb::handle values,
                nb::handle write) {
  const AnyTable& table = self.get();
  const Rows rows(table.options(), keys, values);
  const WriteOptions options = WriteOptionsOf(write);
  Run([&] { return (table.*kWrite)(rows.keys, rows.values, options); });
}

void TableReplace(const PyTable& self, nb::handle keys, nb::handle values) {
  const AnyTable& table = self.get();
  const Rows rows(table.options(), keys, values);
  Run([&] { return table.Replace(rows.keys, rows.values); });
}

void TableRemove(const PyTable& self, nb::handle keys, nb::handle write) {
  const AnyTable& table = self.get();
  const Input input(keys, table.options().key_dtype);
  const WriteOptions options = WriteOptionsOf(write);
  Run([&] { return table.Remove(input, options); });
}

// Runs `update`, which calls the function that it is given with transactions.
// That passes a list of them to `edit`.
template <typename Update>
void RunEdit(nb::handle edit, const Update& update) {
  nb::list objects;
  const auto run_edit = [&](std::span<Transaction> transactions) {
    std::vector<PyTransaction*> held;
    held.reserve(transactions.size());
    const bool done = Callback([&] {
      for (Transaction& transaction : transactions) {
        const nb::object object = Hold(&transaction, nullptr);
        objects.append(object);
        held.push_back(nb::inst_ptr<PyTransaction>(object));
      }
      // Through the C API, so that nothing here needs the GIL to unwind.
      PyObject* result =
          PyObject_CallFunctionObjArgs(edit.ptr(), objects.ptr(), nullptr);
      Py_XDECREF(result);
      return result != nullptr;
    });
    // Python may keep the objects beyond the transactions' lives.
    for (PyTransaction* transaction : held) transaction->Reset();
    return done ? absl::OkStatus() : absl::CancelledError("cancelled");
  };
  Run([&] { return update(run_edit); });
}

void TableUpdate(const PyTable& self, nb::handle edit, nb::handle write) {
  const AnyTable& table = self.get();
  const WriteOptions options = WriteOptionsOf(write);
  RunEdit(edit, [&](const auto& run) {
    return table.Update(
        [&run](Transaction& one) { return run(std::span(&one, 1)); }, options);
  });
}

AnyTable TableOf(nb::handle table) {
  return nb::cast<const PyTable&>(table).get();
}

void UpdateTables(const Held<Store>& held, nb::handle tables, nb::handle edit,
                  nb::handle write) {
  const Store& store = held.get();
  std::vector<AnyTable> all = VectorOf(tables, TableOf);
  const WriteOptions options = WriteOptionsOf(write);
  RunEdit(edit, [&](const auto& run) {
    return store.Update(std::move(all), run, options);
  });
}

nb::object TableExport(const PyTable& self, nb::handle fields) {
  CursorOptions options = {.keys_only = BoolOf(fields["keys_only"]),
                           .part = IntOf(fields["part"]),
                           .parts = IntOf(fields["parts"])};
  std::optional<Input> start;
  if (const nb::object key = fields["start"]; !key.is_none()) {
    options.from = start.emplace(key, self.get().options().key_dtype);
  }
  return Hold(self.Run(&AnyTable::Export, options), self.lease());
}

template <typename Body>
auto InTransaction(PyTransaction& self, const Body& body) {
  return Read([&] {
    return self.Locked(
        [&](Transaction* transaction) { return body(*transaction); });
  });
}

void BindTransaction(nb::module_& module) {
  nb::class_<PyTransaction>(module, "Transaction")
      .def("find",
           [](PyTransaction& self, const PyTable& table, nb::handle keys,
              nb::handle default_value, nb::handle values, nb::handle found) {
             const Lookup lookup(table.get().options(), keys, default_value,
                                 values, found);
             InTransaction(self, [&](Transaction& transaction) {
               return transaction.Find(lookup.keys(), lookup.default_value(),
                                       lookup.out(), lookup.found());
             });
             return lookup.Values();
           })
      .def("insert",
           [](PyTransaction& self, const PyTable& table, nb::handle keys,
              nb::handle values) {
             const Rows rows(table.get().options(), keys, values);
             InTransaction(self, [&](Transaction& transaction) {
               return transaction.Insert(rows.keys, rows.values);
             });
           })
      .def("remove",
           [](PyTransaction& self, const PyTable& table, nb::handle keys) {
             const Input input(keys, table.get().options().key_dtype);
             InTransaction(self, [&](Transaction& transaction) {
               return transaction.Remove(input);
             });
           })
      .def("take_ids", [](PyTransaction& self, int64_t count) {
        return InTransaction(self, [&](Transaction& transaction) {
          return transaction.TakeIds(count);
        });
      });
}

nb::object CursorNext(Held<Cursor>& self, bool as_bytes) {
  Array keys;
  Array values;
  const size_t rows = Read([&] {
    return self.Locked(
        [&](Cursor& cursor) { return cursor.Next(keys, values); });
  });
  return nb::make_tuple(rows, ToPython(keys, as_bytes),
                        ToPython(values, as_bytes));
}

}  // namespace

void BindTables(nb::module_& module) {
  BindTransaction(module);
  module.def("update_tables", UpdateTables);
  nb::class_<Held<Cursor>>(module, "Cursor")
      .def("rows", [](const Held<Cursor>& self) { return self.get().rows(); })
      .def("next", CursorNext);

  nb::class_<PyTable>(module, "Table")
      .def("options",
           [](const PyTable& self) { return ToPython(self.get().options()); })
      .def("find", TableFind)
      .def("find_or_insert", TableFindOrInsert)
      .def("contains", TableContains)
      .def("assign_ids", TableAssignIds)
      .def("insert", TableWrite<&AnyTable::Insert>)
      .def("accumulate", TableWrite<&AnyTable::Accumulate>)
      .def("replace", TableReplace)
      .def("remove", TableRemove)
      .def("update", TableUpdate)
      .def("size",
           [](const PyTable& self) { return self.Read(&AnyTable::Size); })
      .def("info",
           [](const PyTable& self) {
             return ToPython(self.Read(&AnyTable::Info));
           })
      .def("stats",
           [](const PyTable& self) {
             return ToPython(self.Run(&AnyTable::Stats));
           })
      .def("export", TableExport)
      .def("wait_until_warm", [](const PyTable& self, double seconds) {
        self.Run(&AnyTable::WaitUntilWarm, absl::Seconds(seconds));
      });
}

}  // namespace stowtable::python
