// Printing, for people and as JSON. No user's byte reaches a terminal raw.

#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "stowtable/options.h"

namespace stowtable::cli {

using Json = nlohmann::ordered_json;

// To standard output. main() reports a failure to write.
void Print(std::string_view text);
// "stowtable: message" to standard error, with control bytes escaped.
void Complain(std::string_view message);

// A name, label or path, escaped as keys are.
std::string Shown(std::string_view bytes);
// Shown, for a message. Its keys are escaped already and its paths are not, so
// backslashes stay as they are, along with its line ends.
std::string ShownMessage(std::string_view message);
// "1 row", "2 rows".
std::string Counted(int64_t count, std::string_view noun);
// "2 tables, 1000 rows".
std::string TotalsText(const std::vector<TableInfo>& tables);
// "2026-01-05 09:30:00 UTC", or "never".
std::string TimeText(absl::Time time);
// "rows live 2h", for a table with expiry.
std::string ExpiryText(const TableOptions& table);
// Lines of cells, padded to line up.
std::string Columns(const std::vector<std::vector<std::string>>& lines);

// Sets `member`; or for bytes that are not UTF-8, that to null and member_hex.
void SetBytes(Json& object, const std::string& member, std::string_view bytes);
// An object with "container" and "name".
Json NameJson(const TableName& name);
// An object with the dtypes and shapes.
Json TypeJson(const TableOptions& table);
// An object with the time to live and the attributes.
Json SettingsJson(const TableOptions& table);
// An array of NameJson with "rows".
Json RowCountsJson(const std::vector<TableInfo>& tables);
// RFC 3339, or null for never.
Json TimeJson(absl::Time time);
Json SnapshotJson(const SnapshotInfo& snapshot);
std::string JsonText(const Json& json);

}  // namespace stowtable::cli
