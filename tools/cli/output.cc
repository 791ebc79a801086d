#include "output.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>

#include "base/bytes.h"
#include "formats/escape.h"
#include "names.h"
#include "stowtable/formats.h"

namespace stowtable::cli {
namespace {

// One column for each code point, which is right for most scripts.
size_t CellWidth(const std::string& cell) {
  return std::count_if(cell.begin(), cell.end(),
                       [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void Print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void Complain(std::string_view message) {
  std::fflush(stdout);
  std::fprintf(stderr, "stowtable: %s\n", ShownMessage(message).c_str());
}

std::string Shown(std::string_view bytes) {
  return ToDisplayText(Elements(DType::kString, &bytes, 1), {});
}

std::string ShownMessage(std::string_view message) {
  std::string text;
  while (!message.empty()) {
    const size_t end = std::min(message.find_first_of("\\\n"), message.size());
    text += Shown(message.substr(0, end));
    text += message.substr(end, 1);
    message.remove_prefix(std::min(end + 1, message.size()));
  }
  return text;
}

std::string Counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string TotalsText(const std::vector<TableInfo>& tables) {
  int64_t rows = 0;
  for (const TableInfo& table : tables) rows += table.rows;
  return Counted(std::ssize(tables), "table") + ", " + Counted(rows, "row");
}

std::string TimeText(absl::Time time) {
  if (time == absl::InfinitePast()) return "never";
  return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", time, absl::UTCTimeZone());
}

std::string ExpiryText(const TableOptions& table) {
  return "rows live " + absl::FormatDuration(table.time_to_live);
}

std::string Columns(const std::vector<std::vector<std::string>>& lines) {
  std::vector<size_t> widths;
  for (const auto& cells : lines) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (size_t i = 0; i < cells.size(); ++i) {
      widths[i] = std::max(widths[i], CellWidth(cells[i]));
    }
  }
  std::string text;
  for (const auto& cells : lines) {
    for (size_t i = 0; i < cells.size(); ++i) {
      text += cells[i];
      text.append(widths[i] - CellWidth(cells[i]) + 2, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

void SetBytes(Json& object, const std::string& member, std::string_view bytes) {
  const bool is_text = formats::IsUtf8(bytes);
  object[member] = is_text ? Json(bytes) : Json(nullptr);
  if (!is_text) object[member + "_hex"] = ToHex(bytes);
}

Json NameJson(const TableName& name) {
  Json json;
  SetBytes(json, "container", ContainerOf(name));
  SetBytes(json, "name", name.shared_name);
  if (name.space == Namespace::kSparseMaps) json["sparse_map"] = true;
  return json;
}

Json TypeJson(const TableOptions& table) {
  return {{"key_dtype", DTypeName(table.key_dtype)},
          {"key_shape", table.key_shape},
          {"value_dtype", DTypeName(table.value_dtype)},
          {"value_shape", table.value_shape}};
}

Json SettingsJson(const TableOptions& table) {
  Json json;
  Json& time_to_live = json["time_to_live_seconds"];
  if (table.time_to_live != absl::InfiniteDuration()) {
    time_to_live = absl::ToDoubleSeconds(table.time_to_live);
  }
  json["attributes"] = Json::array();
  for (const auto& [name, value] : table.attributes) {
    Json& attribute = json["attributes"].emplace_back();
    SetBytes(attribute, "name", name);
    SetBytes(attribute, "value", value);
  }
  return json;
}

Json RowCountsJson(const std::vector<TableInfo>& tables) {
  Json json = Json::array();
  for (const TableInfo& table : tables) {
    json.emplace_back(NameJson(table.options.name()))["rows"] = table.rows;
  }
  return json;
}

Json TimeJson(absl::Time time) {
  if (time == absl::InfinitePast()) return nullptr;
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", time, absl::UTCTimeZone());
}

Json SnapshotJson(const SnapshotInfo& snapshot) {
  Json json;
  SetBytes(json, "path", snapshot.path);
  json["id"] = snapshot.id;
  json["parent_id"] = nullptr;
  json["parent_file"] = nullptr;
  if (!snapshot.parent_id.empty()) {
    json["parent_id"] = snapshot.parent_id;
    SetBytes(json, "parent_file", snapshot.parent_file);
  }
  json["time"] = TimeJson(snapshot.time);
  SetBytes(json, "label", snapshot.label);
  json["bytes"] = snapshot.bytes;
  json["whole_store"] = nullptr;
  if (snapshot.whole_store) json["whole_store"] = *snapshot.whole_store;
  return json;
}

std::string JsonText(const Json& json) {
  // Only messages can still hold bytes that are not UTF-8.
  return json.dump(2, ' ', /*ensure_ascii=*/true,
                   Json::error_handler_t::replace);
}

}  // namespace stowtable::cli
