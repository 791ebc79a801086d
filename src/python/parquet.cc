// Gives the library's imports and exports the Parquet of stowtable._parquet.

#include "formats/parquet.h"

#include "python/calls.h"
#include "python/parts.h"

namespace stowtable::python {
namespace {

using formats::ParquetColumn;
using formats::ParquetRows;

// The faults of a file become the import's own errors. Any other exception, as
// from a signal's handler, is for the caller in Python.
std::optional<absl::Status> StatusOf(const nb::python_error& error) {
  const auto text = [&error] { return TextOf(nb::str(error.value())); };
  if (error.matches(PyExc_MemoryError)) {
    return absl::ResourceExhaustedError("out of memory");
  }
  if (error.matches(PyExc_ImportError)) {
    return Error(Code::kUnimplemented,
                 "Parquet needs pyarrow ({}); run: pip install pyarrow",
                 text());
  }
  if (error.type().is(nb::handle(PyExc_OSError))) {
    return DataLoss("cannot read the Parquet file: {}", text());
  }
  if (error.matches(nb::module_::import_("stowtable._errors")
                        .attr("InvalidArgumentError"))) {
    return Invalid("{}", text());
  }
  return std::nullopt;
}

// One object of _parquet.py. The GIL is held only within its methods, so that
// other threads run while rows are sorted or read.
class ParquetHelper {
 public:
  using Step = absl::FunctionRef<void(nb::handle helper)>;

  // Runs `work`, which calls Start and then Call.
  static absl::Status With(
      absl::FunctionRef<absl::Status(ParquetHelper&)> work) {
    ParquetHelper helper;
    absl::Status status = CatchAsStatus([&] { return work(helper); });
    // Not in a destructor: Python ends a daemon thread that wants the GIL.
    const PyGILState_STATE state = PyGILState_Ensure();
    helper.object_.dec_ref();
    PyGILState_Release(state);
    return status;
  }

  absl::Status Start(absl::FunctionRef<nb::object(nb::module_&)> make) {
    return Call([&](nb::handle /*none yet*/) {
      nb::module_ parquet = nb::module_::import_("stowtable._parquet");
      object_ = make(parquet).release();
    });
  }

  absl::Status Call(Step step) {
    absl::Status status;
    const bool done = Callback([&] {
      try {
        step(object_);
      } catch (nb::python_error& error) {
        const std::optional<absl::Status> fault = StatusOf(error);
        if (!fault) throw;
        status = *fault;
      } catch (const std::bad_alloc&) {
        status = absl::ResourceExhaustedError("out of memory");
      }
      return true;
    });
    return done ? status : absl::CancelledError("cancelled");
  }

 private:
  nb::handle object_;
};

// From (dtype, shape, the dtype of the data, the data).
ParquetColumn ColumnOf(nb::handle column) {
  const Input data(column[3], DTypeOf(column[2]));
  return {DTypeOf(column[0]), ShapeOf(column[1]), Array(Elements(data))};
}

class PyArrow final : public formats::ParquetPlugin {
 public:
  absl::Status Read(int descriptor, const ImportOptions& options,
                    Add add) const override {
    return ParquetHelper::With([&](ParquetHelper& reader) {
      RETURN_IF_ERROR(reader.Start([&](nb::module_& parquet) {
        return parquet.attr("rows_for_import")(descriptor,
                                               ToPython(options.key_column),
                                               ToPython(options.value_columns));
      }));
      while (true) {
        std::optional<ParquetRows> rows;
        RETURN_IF_ERROR(reader.Call([&rows](nb::handle batches) {
          const nb::object next = nb::builtins()["next"](batches, nb::none());
          if (next.is_none()) return;
          rows = {ColumnOf(next[0]), ColumnOf(next[1]), IntOf(next[2]),
                  IntOf(next[3])};
        }));
        if (!rows) return absl::OkStatus();
        RETURN_IF_ERROR(add(*rows));
      }
    });
  }

  absl::Status Write(const TableOptions& table, Next next,
                     Emit emit) const override {
    return ParquetHelper::With([&](ParquetHelper& writer) {
      RETURN_IF_ERROR(writer.Start([&table](nb::module_& parquet) {
        return parquet.attr("Export")(ToPython(table));
      }));
      Array keys;
      Array values;
      for (size_t count = 1; count > 0;) {
        ASSIGN_OR_RETURN(count, next(keys, values));
        std::string bytes;
        RETURN_IF_ERROR(writer.Call([&](nb::handle file) {
          bytes = TextOf(count == 0 ? file.attr("finish")()
                                    : file.attr("add")(ToPython(keys, false),
                                                       ToPython(values, false),
                                                       count));
        }));
        RETURN_IF_ERROR(emit(bytes));
      }
      return absl::OkStatus();
    });
  }
};

}  // namespace

void PlugInParquet() {
  // Never destroyed, as daemon threads may be importing at exit.
  static const auto* const plugin = new PyArrow;
  formats::SetParquetPlugin(plugin);
}

}  // namespace stowtable::python
