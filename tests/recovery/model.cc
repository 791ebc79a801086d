#include "recovery/model.h"

#include <algorithm>
#include <cstdlib>

#include "base/status.h"

namespace stowtable::test {
namespace {

constexpr int64_t kWeightsWidth = 64;

// The inverse of KeysOf and ValuesOf, if they made the array.
int64_t NumberAt(const Array& array, size_t row, size_t rows) {
  const size_t at = row * (array.size() / rows);
  if (array.dtype() != DType::kString) return array.as<int64_t>()[at];
  return std::strtoll(array.as<std::string>()[at].c_str(), nullptr, 10);
}

absl::StatusOr<Rows> ExportRows(const AnyTable& table) {
  const std::string& name = table.options().shared_name;
  ASSIGN_OR_RETURN(Cursor cursor, table.Export());
  Rows rows;
  for (Array keys, values;;) {
    ASSIGN_OR_RETURN(const size_t count, cursor.Next(keys, values));
    if (count == 0) return rows;
    Rows piece;
    for (size_t i = 0; i < count; ++i) {
      piece[NumberAt(keys, i, count)] = NumberAt(values, i, count);
    }
    if (keys != KeysOf(name, piece) || values != ValuesOf(name, piece)) {
      return Error(Code::kInternal, "{} exports rows never written", name);
    }
    rows.merge(piece);
  }
}

template <typename Source>
absl::StatusOr<Tables> ReadListed(const Source& source,
                                  const std::vector<TableInfo>& list) {
  Tables tables;
  for (const TableInfo& info : list) {
    ASSIGN_OR_RETURN(const AnyTable table,
                     source.GetTable(info.options.name()));
    ASSIGN_OR_RETURN(tables[info.options.shared_name], ReadRows(table));
  }
  return tables;
}

std::string Differences(const Tables& found, const Tables& expected) {
  std::string text;
  for (const auto& [name, rows] : expected) {
    if (!found.contains(name)) text += fmt::format(" {} is missing;", name);
  }
  for (const auto& [name, rows] : found) {
    const auto other = expected.find(name);
    if (other == expected.end()) {
      text += fmt::format(" {} should not exist;", name);
    } else if (rows != other->second) {
      text += fmt::format(" {} differs ({} rows for {});", name, rows.size(),
                          other->second.size());
    }
  }
  return text;
}

}  // namespace

TableOptions OptionsOf(const std::string& table) {
  TableOptions options{.shared_name = table, .value_dtype = DType::kInt64};
  if (table == "weights") options.value_shape = {kWeightsWidth};
  if (table == "words" || table == "ids") options.key_dtype = DType::kString;
  if (table == "words") options.value_dtype = DType::kString;
  if (table == "recent") options.time_to_live = kTimeToLive;
  return options;
}

Array KeysOf(const std::string& table, const Rows& rows) {
  Array keys(OptionsOf(table).key_dtype, rows.size());
  for (size_t i = 0; const auto& [key, value] : rows) {
    if (keys.dtype() == DType::kString) {
      keys.as<std::string>()[i++] = fmt::format("{:06}", key);
    } else {
      keys.as<int64_t>()[i++] = key;
    }
  }
  return keys;
}

Array ValuesOf(const std::string& table, const Rows& rows) {
  const int64_t width = table == "weights" ? kWeightsWidth : 1;
  Array values(OptionsOf(table).value_dtype, rows.size() * width);
  for (size_t i = 0; const auto& [key, value] : rows) {
    if (values.dtype() == DType::kString) {
      values.as<std::string>()[i++] =
          std::to_string(value) + std::string(std::abs(value) % 300, '.');
      continue;
    }
    const std::span<int64_t> row =
        values.as<int64_t>().subspan(i++ * width, width);
    for (int64_t j = 0; j < width; ++j) row[j] = value * (j + 1);
  }
  return values;
}

absl::Status CheckFinds(const AnyTable& table, const Rows& rows) {
  const std::string& name = table.options().shared_name;
  constexpr int64_t kAbsent = -1;
  Rows all = rows;
  for (int64_t key = 0; key < kKeySpace; ++key) all.emplace(key, kAbsent);
  const Array expected = ValuesOf(name, all);
  Array values(expected.dtype(), expected.size());
  std::vector<uint8_t> found(all.size());
  RETURN_IF_ERROR(table.Find(KeysOf(name, all), ValuesOf(name, {{0, kAbsent}}),
                             values, found));
  if (values != expected ||
      std::count(found.begin(), found.end(), 1) != std::ssize(rows)) {
    return Error(Code::kInternal, "Find gives the wrong rows of {}", name);
  }
  return absl::OkStatus();
}

absl::StatusOr<Rows> ReadRows(const AnyTable& table) {
  absl::StatusOr<Rows> rows = ExportRows(table);
  RETURN_IF_ERROR(rows.status());
  ASSIGN_OR_RETURN(const int64_t size, table.Size());
  if (size != std::ssize(*rows)) {
    return Error(Code::kInternal, "{} has size {} and exports {} rows",
                 table.options().shared_name, size, rows->size());
  }
  RETURN_IF_ERROR(CheckFinds(table, *rows));
  return rows;
}

absl::StatusOr<Tables> ReadTables(const Store& store) {
  ASSIGN_OR_RETURN(const std::vector<TableInfo> list, store.ListTables());
  return ReadListed(store, list);
}

absl::StatusOr<Tables> ReadTables(const absl::StatusOr<View>& view) {
  RETURN_IF_ERROR(view.status());
  RETURN_IF_ERROR(view->Verify());
  return ReadListed(*view, view->ListTables());
}

TableChanges Alteration(int64_t nth) {
  return {.time_to_live = nth % 3 == 0 ? absl::InfiniteDuration()
                                       : absl::Hours(10'000'000 + nth),
          .attributes = {{"alterations", std::to_string(nth)}}};
}

absl::StatusOr<Model> ReadModel(const Store& store) {
  Model model;
  ASSIGN_OR_RETURN(model.tables, ReadTables(store));
  if (const auto words = store.GetTable({"", "words"});
      words.ok() && !words->options().attributes.empty()) {
    model.alterations =
        std::stoll(words->options().attributes.at("alterations"));
    if (words->options().time_to_live !=
        Alteration(model.alterations).time_to_live)
      return absl::InternalError("half of an alteration was made");
  }
  if (!model.tables.contains("ids")) return model;
  ASSIGN_OR_RETURN(const AnyTable ids, store.GetTable(OptionsOf("ids").name()));
  absl::Status peek = ids.Update([&](Transaction& edit) -> absl::Status {
    ASSIGN_OR_RETURN(model.next_id, edit.TakeIds(1));
    return absl::AbortedError("only looking");
  });
  if (!absl::IsAborted(peek)) return peek;
  return model;
}

absl::Status CheckAmong(const Model& found, std::span<const Model> allowed) {
  if (std::find(allowed.begin(), allowed.end(), found) != allowed.end()) {
    return absl::OkStatus();
  }
  std::string text;
  for (const Model& model : allowed) {
    text += "\n " + Differences(found.tables, model.tables);
    if (found.alterations != model.alterations) {
      text += fmt::format(" alteration {} for {}", found.alterations,
                          model.alterations);
    }
    if (found.next_id != model.next_id) {
      text += fmt::format(" next id {} for {}", found.next_id, model.next_id);
    }
  }
  return Error(Code::kInternal, "no allowed state matches:{}", text);
}

absl::Status CheckSame(const absl::StatusOr<Tables>& found,
                       const Tables& expected) {
  RETURN_IF_ERROR(found.status());
  const Model allowed{expected};
  return CheckAmong({*found}, {&allowed, 1});
}

}  // namespace stowtable::test
