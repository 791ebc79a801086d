#include "formats/harness.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <filesystem>
#include <map>

#include "base/file.h"
#include "base/status.h"
#include "formats/element.h"
#include "formats/readers.h"

namespace stowtable::test {
namespace {

constexpr std::string_view kErrorPrefix = "error: ";

std::string ShowContent(const TableOptions& type, const Content& content) {
  const auto item = [](DType dtype, const Shape& shape) {
    return std::string(DTypeName(dtype)) +
           (shape.empty() ? "" : formats::ShapeText(shape));
  };
  std::string text = item(type.key_dtype, type.key_shape) + " -> " +
                     item(type.value_dtype, type.value_shape) + ":";
  const size_t k = formats::CountOf(type.key_shape);
  const size_t v = formats::CountOf(type.value_shape);
  for (size_t i = 0; i < content.keys.size() / k; ++i) {
    text += fmt::format(
        " {}={}",
        ToDisplayText(Elements(content.keys).Slice(i * k, k), type.key_shape),
        ToDisplayText(Elements(content.values).Slice(i * v, v),
                      type.value_shape));
  }
  return text;
}

std::string ShowError(const absl::Status& status) {
  return fmt::format("{}{}", kErrorPrefix, Message(status));
}

struct Collector final : formats::Destination {
  absl::Status Begin(const TableOptions& settled) override {
    type = settled;
    content = {Array(type.key_dtype), Array(type.value_dtype)};
    return absl::OkStatus();
  }
  absl::Status Add(Elements keys, Elements values,
                   std::span<const int64_t> /*places*/) override {
    content.keys.Append(keys);
    content.values.Append(values);
    return absl::OkStatus();
  }

  TableOptions type;
  Content content;
};

}  // namespace

std::string Read(Format format, std::string_view bytes, ImportOptions options,
                 std::optional<std::string_view> keys) {
  const TempDir dir;
  WriteFile(dir / "input", bytes);
  if (keys) WriteFile(options.keys_file = dir / "keys", *keys);
  Collector rows;
  const absl::Status status =
      formats::ReadFiles(format, {dir / "input"}, options, {}, rows).status();
  if (status.ok()) return ShowContent(rows.type, rows.content);
  EXPECT_EQ(status.code(), Code::kInvalidArgument) << status;
  return ShowError(status);
}

testing::AssertionResult IsRefusal(const std::string& result,
                                   std::string_view text) {
  if (result.starts_with(kErrorPrefix) &&
      result.find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "got " << result.substr(0, 500);
}

Content ContentOf(const AnyTable& table) {
  Content all{Array(table.options().key_dtype),
              Array(table.options().value_dtype)};
  Cursor cursor = Must(table.Export());
  for (Content part; Must(cursor.Next(part.keys, part.values)) > 0;) {
    all.keys.Append(part.keys);
    all.values.Append(part.values);
  }
  return all;
}

std::string Show(const AnyTable& table) {
  return ShowContent(table.options(), ContentOf(table));
}

std::string Gzip(std::string_view bytes) {
  const TempDir dir;
  gzFile file = gzopen((dir / "gz").c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  return ReadFile(dir / "gz");
}

std::string NpyWithHeader(const std::string& header) {
  return std::string("\x93NUMPY\x02\0", 8) +
         Bytes({static_cast<uint32_t>(header.size())}) + header;
}

std::string Npy(std::string_view descr, std::string_view shape,
                std::string_view data, bool fortran) {
  return NpyWithHeader(fmt::format(
             "{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr,
             fortran ? "True" : "False", shape)) +
         std::string(data);
}

std::string Pack(const std::string& ending, const Members& members) {
  const TempDir dir;
  archive* writer = archive_write_new();
  const std::map<std::string, int> filters = {{".bz2", ARCHIVE_FILTER_BZIP2},
                                              {".xz", ARCHIVE_FILTER_XZ},
                                              {".zst", ARCHIVE_FILTER_ZSTD}};
  if (filters.contains(ending)) {
    archive_write_add_filter(writer, filters.at(ending));
    archive_write_set_options(writer, "compression-level=1");
    archive_write_set_format_raw(writer);
  } else {
    archive_write_set_format_by_name(writer,
                                     ending == ".zip" ? "zip" : "gnutar");
  }
  EXPECT_EQ(archive_write_open_filename(writer, (dir / "packed").c_str()),
            ARCHIVE_OK);
  for (const auto& [name, bytes] : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry,
                               name.ends_with('/') ? AE_IFDIR : AE_IFREG);
    archive_entry_set_size(entry, std::ssize(bytes));
    archive_write_header(writer, entry);
    archive_write_data(writer, bytes.data(), bytes.size());
    archive_entry_free(entry);
  }
  EXPECT_EQ(archive_write_free(writer), ARCHIVE_OK);
  return ReadFile(dir / "packed");
}

std::string Repeat(std::string_view text, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += text;
  return all;
}

std::string WithStore::File(std::string_view name,
                            std::string_view bytes) const {
  std::filesystem::create_directories(ParentOf(dir_ / name));
  WriteFile(dir_ / name, bytes);
  return dir_ / name;
}

std::string WithStore::Import(const std::vector<std::string>& paths,
                              const ImportOptions& options) const {
  const auto result = ImportFiles(store_, {.shared_name = "t"}, paths, options);
  if (!result.ok()) return ShowError(result.status());
  return Show(Must(store_.GetTable({.shared_name = "t"})));
}

AnyTable WithStore::Fill(Elements keys, Elements values,
                         const Shape& value_shape, const Shape& key_shape) {
  AnyTable table =
      Must(store_.OpenTable({.shared_name = std::to_string(tables_++),
                             .key_dtype = keys.dtype(),
                             .value_dtype = values.dtype(),
                             .key_shape = key_shape,
                             .value_shape = value_shape}));
  EXPECT_OK(table.Insert(keys, values));
  return table;
}

}  // namespace stowtable::test
