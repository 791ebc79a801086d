#include <array>
#include <cmath>
#include <map>
#include <type_traits>

#include "base/bytes.h"
#include "base/meter.h"
#include "base/status.h"
#include "schema/codec.h"
#include "stowtable/view.h"
#include "view/view_state.h"

namespace stowtable {
namespace {

template <typename Number>
double NumberAt(std::string_view bytes, size_t offset) {
  const auto number = Load<Number>(&bytes[offset]);
  if constexpr (std::is_floating_point_v<Number>) {
    return number;
  } else {
    return number.ToFloat();
  }
}

template <typename Number>
bool AllWithin(std::string_view left, std::string_view right,
               double tolerance) {
  for (size_t offset = 0; offset < left.size(); offset += sizeof(Number)) {
    const double a = NumberAt<Number>(left, offset);
    const double b = NumberAt<Number>(right, offset);
    // Equal infinities have no difference to measure.
    const bool close = a == b || std::abs(a - b) <= tolerance ||
                       (std::isnan(a) && std::isnan(b));
    if (!close) return false;
  }
  return true;
}

bool ValuesAgree(DType dtype, std::string_view left, std::string_view right,
                 double tolerance) {
  if (left == right) return true;
  if (tolerance == 0) return false;
  switch (dtype) {
    case DType::kFloat16:
      return AllWithin<Float16>(left, right, tolerance);
    case DType::kBFloat16:
      return AllWithin<BFloat16>(left, right, tolerance);
    case DType::kFloat32:
    case DType::kComplex64:
      return AllWithin<float>(left, right, tolerance);
    case DType::kFloat64:
    case DType::kComplex128:
      return AllWithin<double>(left, right, tolerance);
    default:
      return false;
  }
}

Status RecordDifference(const Codec& codec, std::string_view key,
                        TableDiff::Change change, size_t max_keys,
                        TableDiff& diff) {
  diff.kind = TableDiff::Kind::kRowsDiffer;
  diff.changed += change == TableDiff::Change::kChanged ? 1 : 0;
  diff.only_left += change == TableDiff::Change::kOnlyLeft ? 1 : 0;
  diff.only_right += change == TableDiff::Change::kOnlyRight ? 1 : 0;
  if (diff.first_keys.size() >= max_keys) return OkStatus();
  ColumnBuffer one(codec.layout().key_width);
  one.Add(key);
  diff.first_keys.push_back({.change = change});
  return codec.DecodeKeys(one.column(), diff.first_keys.back().key);
}

// For tables of one type.
Status DiffRows(const TableSource& left, const TableSource& right,
                const DiffOptions& options, Meter& meter, TableDiff& diff) {
  using Change = TableDiff::Change;
  const Codec codec(left.options());
  const DType dtype = left.options().value_dtype;
  ASSIGN_OR_RETURN(const BatchSourcePtr left_rows, left.Scan());
  ASSIGN_OR_RETURN(const BatchSourcePtr right_rows, right.Scan());
  BatchReader a;
  BatchReader b;
  while (true) {
    RETURN_IF_ERROR(a.Refill(*left_rows));
    RETURN_IF_ERROR(b.Refill(*right_rows));
    if (a.done() && b.done()) return OkStatus();
    const int order = a.done()   ? 1
                      : b.done() ? -1
                                 : a.row().key.compare(b.row().key);
    if (order == 0 &&
        ValuesAgree(dtype, a.row().value, b.row().value, options.tolerance)) {
      ++diff.same;
    } else {
      const Change change = order == 0  ? Change::kChanged
                            : order < 0 ? Change::kOnlyLeft
                                        : Change::kOnlyRight;
      RETURN_IF_ERROR(RecordDifference(codec, (order <= 0 ? a : b).row().key,
                                       change, options.max_keys, diff));
    }
    if (order <= 0) a.Advance();
    if (order >= 0) b.Advance();
    RETURN_IF_ERROR(meter.Advance(order == 0 ? 2 : 1));
  }
}

// Either table may be null.
Status DiffTables(const TableSource* left, const TableSource* right,
                  const DiffOptions& options, Meter& meter, TableDiff& diff) {
  if (left == nullptr || right == nullptr) {
    diff.kind = left != nullptr ? TableDiff::Kind::kOnlyLeft
                                : TableDiff::Kind::kOnlyRight;
  } else if (SameType(left->options(), right->options())) {
    return DiffRows(*left, *right, options, meter, diff);
  } else {
    diff.kind = TableDiff::Kind::kTypesDiffer;
  }
  diff.only_left = left != nullptr ? left->state().rows : 0;
  diff.only_right = right != nullptr ? right->state().rows : 0;
  return meter.Advance(diff.only_left + diff.only_right);
}

}  // namespace

StatusOr<std::vector<TableDiff>> Diff(const View& left, const View& right,
                                      const DiffOptions& options) {
  if (!(options.tolerance >= 0)) {
    return Invalid("the tolerance must be 0 or more, not {}",
                   options.tolerance);
  }
  return CatchAsStatus([&]() -> StatusOr<std::vector<TableDiff>> {
    const std::array sides = {internal::ContentOf(left),
                              internal::ContentOf(right)};
    std::map<TableName, std::array<const TableSource*, 2>> pairs;
    int64_t total = 0;
    for (size_t side = 0; side < sides.size(); ++side) {
      for (const auto& table : sides[side]->tables) {
        pairs[table->options().name()][side] = table.get();
        total += table->state().rows;
      }
    }
    Meter meter(options.progress, total);
    std::vector<TableDiff> diffs;
    for (const auto& [name, pair] : pairs) {
      diffs.push_back({.name = name});
      RETURN_IF_ERROR(
          DiffTables(pair[0], pair[1], options, meter, diffs.back()));
    }
    return diffs;
  });
}

}  // namespace stowtable
