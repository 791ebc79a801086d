// Other programs' files, and rows as text.

#include "stowtable/formats.h"

#include "base/file.h"
#include "formats/bytes/parts.h"
#include "python/calls.h"
#include "python/parts.h"

namespace stowtable::python {
namespace {

Format FormatOf(nb::handle name) { return Check(ParseFormat(TextOf(name))); }

char CharOf(nb::handle text) {
  const std::string bytes = TextOf(text);
  if (bytes.size() != 1) throw nb::value_error("expected one ASCII character");
  return bytes[0];
}

nb::object ImportInto(const Held<Store>& store, nb::handle table,
                      nb::handle paths, nb::handle fields) {
  const ImportOptions options = {
      .format = OptionalOf(fields["format"], FormatOf),
      .mode = EnumOf<LoadMode>(fields["mode"]),
      .on_duplicate = EnumOf<OnDuplicate>(fields["on_duplicate"]),
      .dry_run = BoolOf(fields["dry_run"]),
      .key_dtype = OptionalOf(fields["key_dtype"], DTypeOf),
      .value_dtype = OptionalOf(fields["value_dtype"], DTypeOf),
      .value_shape = OptionalOf(fields["value_shape"], ShapeOf),
      .allow_nan = BoolOf(fields["allow_nan"]),
      .key_column = TextOf(fields["key_column"]),
      .value_columns = VectorOf(fields["value_columns"], TextOf),
      .skip_lines = IntOf(fields["skip_lines"]),
      .decimal_mark = OptionalOf(fields["decimal_mark"], CharOf),
      .keys_file = TextOf(fields["keys_file"]),
      .tensor = TextOf(fields["tensor"]),
      .read_progress = ProgressOf(fields["read_progress"]),
      .store_progress = ProgressOf(fields["store_progress"]),
      .no_header = BoolOf(fields["no_header"]),
      .allow_extra_rows = BoolOf(fields["allow_extra_rows"]),
      .token_numbers =
          OptionalOf(fields["token_numbers"], EnumOf<TokenNumbers>)};
  const ImportResult result =
      store.Run(&ImportFiles, NameOf(table), VectorOf(paths, TextOf), options);
  return nb::make_tuple(ToPython(FormatName(result.format)),
                        ToPython(result.table), result.rows_read, result.rows);
}

int64_t ExportFrom(const Held<AnyTable>& table, nb::handle path,
                   nb::handle fields) {
  const ExportOptions options = {
      .format = OptionalOf(fields["format"], FormatOf),
      .keys_file = TextOf(fields["keys_file"]),
      .tensor = TextOf(fields["tensor"]),
      .progress = ProgressOf(fields["progress"])};
  return table.Run(&ExportFile, TextOf(path), options);
}

// `value` holds one value, or nothing for an absent key.
nb::object RowAsJson(const Held<AnyTable>& table, nb::handle key,
                     const nb::tuple& value) {
  const TableOptions& options = table.get().options();
  const Input key_input(key, options.key_dtype);
  if (value.empty()) return ToPython(RowToJson(options, key_input, {}));
  const Input value_input(value[0], options.value_dtype);
  return ToPython(RowToJson(options, key_input, Elements(value_input)));
}

template <auto kParse>
nb::object Parsed(nb::handle text, nb::handle dtype, nb::handle shape) {
  return ToPython(Check(kParse(TextOf(text), DTypeOf(dtype), ShapeOf(shape))),
                  false);
}

// For the files that Python writes itself.
void BindPendingFile(nb::module_& module) {
  using PyFile = Held<PendingFile>;
  module.def("pending_file", [](nb::handle path) {
    const std::string name = TextOf(path);
    return Hold(Run([&] { return PendingFile::Create(name); }), nullptr);
  });
  nb::class_<PyFile>(module, "PendingFile")
      .def("descriptor",
           [](const PyFile& self) { return self.get().file().fd(); })
      .def("publish",
           [](PyFile& self) {
             Run([&] {
               return self.Locked(
                   [](PendingFile& file) { return file.Publish(); });
             });
           })
      .def("close", [](PyFile& self) { WithoutGil([&] { self.Reset(); }); });
}

}  // namespace

void BindFormats(nb::module_& module) {
  BindPendingFile(module);
  PlugInParquet();
  module.def("parts_in", [](nb::handle folder) {
    const std::string path = TextOf(folder);
    return ToPython(Run([&path] { return formats::PartsIn(path); }));
  });
  module.def("import_files", ImportInto);
  module.def("export_file", ExportFrom);
  module.def("row_to_json", RowAsJson);
  module.def("display_text", [](nb::handle data, nb::handle dtype,
                                nb::handle shape) {
    return ToPython(ToDisplayText(Input(data, DTypeOf(dtype)), ShapeOf(shape)));
  });
  module.def("parse_text", Parsed<ParseText>);
  module.def("parse_hex", Parsed<ParseHex>);
}

}  // namespace stowtable::python
