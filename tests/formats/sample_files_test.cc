// The files in awkward/, and real files from other projects if they are at
// hand.

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/status.h"
#include "formats/element.h"
#include "formats/escape.h"
#include "formats/harness.h"

namespace stowtable::test {
namespace {

using Json = nlohmann::json;

ImportOptions OptionsOf(const Json& sample, const std::string& folder) {
  ImportOptions options;
  const std::vector<std::string> flags = sample["flags"];
  for (size_t i = 0; i < flags.size(); i += 2) {
    const std::string& value = flags[i + 1];
    if (flags[i] == "--format") {
      options.format = Must(ParseFormat(value));
    } else if (flags[i] == "--key-column") {
      options.key_column = value;
    } else if (flags[i] == "--keys") {
      options.keys_file = folder + value;
    } else {
      EXPECT_EQ(flags[i], "--on-duplicate");
      options.on_duplicate =
          value == "first" ? OnDuplicate::kFirst : OnDuplicate::kLast;
    }
  }
  return options;
}

// "<key in hex> <value's bytes in hex>\n" for each row, sorted.
std::vector<std::string> HexRows(const AnyTable& table) {
  const Content all = ContentOf(table);
  const size_t width = formats::CountOf(table.options().value_shape);
  std::vector<std::string> rows;
  for (size_t i = 0; i < all.keys.size(); ++i) {
    const std::string key = all.keys.dtype() == DType::kString
                                ? all.keys.as<std::string>()[i]
                                : std::to_string(all.keys.as<int64_t>()[i]);
    const Elements value = Elements(all.values).Slice(i * width, width);
    rows.push_back(formats::ToHex(key) + " " +
                   formats::ToHex(formats::BytesOf(value)) + "\n");
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

std::vector<std::string> HexRows(const Json& expected) {
  std::vector<std::string> rows;
  for (const Json& row : expected) {
    const Json& key = row["key"];
    std::string value;
    if (row["value"].is_array()) {
      for (const Json& number : row["value"]) value += Bytes<float>({number});
    } else {
      value = Bytes<int64_t>({row["value"]});
    }
    const std::string key_hex =
        key.is_null() ? row["key_hex"].get<std::string>()
                      : formats::ToHex(key.is_string() ? key.get<std::string>()
                                                       : key.dump());
    rows.push_back(key_hex + " " + formats::ToHex(value) + "\n");
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

std::string DigestOf(const AnyTable& table) {
  std::string text;
  for (const std::string& row : HexRows(table)) text += row;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         digest.data());
  return formats::ToHex(formats::BytesOf(digest));
}

using SampleFiles = WithStore;

TEST_F(SampleFiles, AwkwardFilesGiveTheirRowsOrNameTheirLine) {
  const std::string folder = SourcePath("tests/formats/awkward/");
  const Json cases = Json::parse(ReadFile(folder + "cases.json"));
  ASSERT_EQ(cases.size(), 24);
  for (const Json& sample : cases) {
    const TableName name{.shared_name = sample["name"]};
    SCOPED_TRACE(name.shared_name);
    const std::string path = folder + sample["file"].get<std::string>();
    const auto result =
        ImportFiles(store_, name, {path}, OptionsOf(sample, folder));
    if (sample.contains("error")) {
      const Json& line = sample["error"]["line"];
      EXPECT_ERROR(result, kInvalidArgument, path);
      EXPECT_ERROR(result, kInvalidArgument,
                   line.is_null() ? "row 3" : "line " + line.dump());
      EXPECT_ERROR(store_.GetTable(name), kNotFound, "");
      continue;
    }
    ASSERT_OK(result);
    EXPECT_EQ(FormatName(result->format), sample["format"].get<std::string>());
    EXPECT_EQ(result->table.key_dtype, sample["rows"][0]["key"].is_number()
                                           ? DType::kInt64
                                           : DType::kString);
    EXPECT_EQ(HexRows(Must(store_.GetTable(name))), HexRows(sample["rows"]));
  }
}

TEST_F(SampleFiles, RealFilesSurviveImportSnapshotRestoreAndExport) {
  const std::string folder = SourcePath("../shared/real-files/");
  if (!std::filesystem::exists(folder + "expected.json")) {
    GTEST_SKIP() << "other projects' files are not in " << folder;
  }
  const Json samples = Json::parse(ReadFile(folder + "expected.json"));
  ASSERT_FALSE(samples.empty());
  for (const Json& sample : samples) {
    const std::string file = sample["file"];
    const ImportResult result =
        Must(ImportFiles(store_, {.shared_name = file}, {folder + file},
                         OptionsOf(sample, folder)));
    EXPECT_EQ(result.rows, sample["rows"].get<int64_t>()) << file;
    EXPECT_EQ(ParseDType(sample["key_dtype"].get<std::string>()),
              result.table.key_dtype);
  }
  ASSERT_OK(store_.WriteSnapshot(dir_ / "all.stow"));
  ASSERT_OK(Store::RestoreNew(dir_ / "all.stow", dir_ / "restored"));
  const Store restored = Must(Store::Open(dir_ / "restored"));

  for (const Json& sample : samples) {
    const std::string file = sample["file"];
    const std::string digest = sample["rows_sha256"];
    SCOPED_TRACE(file);
    const AnyTable table = Must(restored.GetTable({.shared_name = file}));
    EXPECT_EQ(DigestOf(table), digest);
    for (const Format format :
         {Must(ParseFormat(sample["format"].get<std::string>())),
          Format::kJsonl}) {
      ASSERT_OK(ExportFile(table, dir_ / "out", {.format = format}));
      ASSERT_OK(ImportFiles(store_, {.shared_name = "again"}, {dir_ / "out"},
                            {.format = format, .mode = LoadMode::kReplace}));
      EXPECT_EQ(DigestOf(Must(store_.GetTable({.shared_name = "again"}))),
                digest);
    }
  }
}

}  // namespace
}  // namespace stowtable::test
