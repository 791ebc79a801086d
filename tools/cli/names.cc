#include "names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "output.h"

namespace stowtable::cli {
namespace {

constexpr size_t kMaxSuggestions = 8;
// Edit distance takes quadratic time, and names may be long.
constexpr size_t kComparedBytes = 100;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char byte : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (byte == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string Comparable(std::string_view name) {
  return absl::AsciiStrToLower(std::string(name.substr(0, kComparedBytes)));
}

// What to type for `name` in place of `typed`.
std::string AsArguments(const TableName& name, const TableName& typed) {
  std::string text = Quoted(name.shared_name);
  if (ContainerOf(name) != ContainerOf(typed)) {
    text += " with --container " + Quoted(ContainerOf(name));
  }
  return text;
}

std::string Suggestions(const std::vector<TableInfo>& tables,
                        const TableName& typed) {
  std::vector<std::string> all;
  std::vector<std::string> near;
  for (const TableInfo& table : tables) {
    if (table.options.space != typed.space) continue;
    all.push_back(AsArguments(table.options.name(), typed));
    if (table.options.shared_name == typed.shared_name) {
      near.insert(near.begin(), all.back());
    } else if (IsNear(typed.shared_name, table.options.shared_name)) {
      near.push_back(all.back());
    }
  }
  if (!near.empty()) {
    near.resize(std::min(near.size(), kMaxSuggestions));
    return fmt::format("did you mean {}?", fmt::join(near, " or "));
  }
  if (all.empty()) return "it has none";
  if (all.size() > kMaxSuggestions) {
    return fmt::format("`stowtable info` lists the {} that it has", all.size());
  }
  return fmt::format("it has {}", fmt::join(all, ", "));
}

}  // namespace

std::string ContainerOf(const TableName& name) {
  return name.container.empty() ? "localhost" : name.container;
}

std::string NameText(const TableName& name) {
  std::string text = Shown(name.shared_name);
  if (ContainerOf(name) != ContainerOf({})) {
    text += fmt::format(" (container {})", Shown(name.container));
  }
  return name.space == Namespace::kTables ? text : text + " (sparse map)";
}

bool IsNear(std::string_view typed, std::string_view name) {
  const std::string a = Comparable(typed);
  const std::string b = Comparable(name);
  if (a.size() >= 3 && b.find(a) != std::string::npos) return true;
  return EditDistance(a, b) <= std::min<size_t>((a.size() + 2) / 3, 3);
}

absl::StatusOr<TableInfo> PickTable(const std::vector<TableInfo>& tables,
                                    const TableName& name,
                                    const std::string& path) {
  const TableName wanted{ContainerOf(name), name.shared_name, name.space};
  for (const TableInfo& table : tables) {
    if (table.options.name() == wanted) return table;
  }
  return Error(
      Code::kNotFound, "{} has no {} {}{}; {}", path,
      name.space == Namespace::kTables ? "table" : "sparse map",
      Quoted(name.shared_name),
      name.container.empty() ? "" : " in container " + Quoted(name.container),
      Suggestions(tables, name));
}

absl::StatusOr<AnyTable> GetTable(const View& view, const TableName& name,
                                  const std::string& path) {
  absl::StatusOr<AnyTable> table = view.GetTable(name);
  if (!table.ok()) {
    RETURN_IF_ERROR(PickTable(view.ListTables(), name, path).status());
  }
  return table;
}

absl::StatusOr<AnyTable> GetTable(const Store& store, const TableName& name,
                                  const std::string& path) {
  ASSIGN_OR_RETURN(const std::vector<TableInfo> tables, store.ListTables());
  RETURN_IF_ERROR(PickTable(tables, name, path).status());
  return store.GetTable(name);
}

}  // namespace stowtable::cli
