#include "c/report.h"

#include <array>

#include "c/handles.h"

namespace stowtable::bindings {
namespace {

template <typename T>
absl::StatusOr<const T*> Named(
    const std::vector<std::pair<std::string, T>>& entries, const char* name,
    std::string_view what) {
  const std::string_view wanted = &Need(name);
  for (const auto& [key, value] : entries) {
    if (key == wanted) return &value;
  }
  return Error(Code::kNotFound, "the report has no {} {}", what,
               Quoted(wanted));
}

template <int kKind>
auto FieldOf(const stowtable_report* report, const char* name)
    -> absl::StatusOr<
        const std::variant_alternative_t<kKind, stowtable_report::Value>*> {
  static constexpr std::array<std::string_view, 4> kKinds = {
      "an integer", "a real", "a string", "a list"};
  ASSIGN_OR_RETURN(const auto* field,
                   Named(Need(report).fields, name, "field"));
  if (const auto* value = std::get_if<kKind>(field)) return value;
  return Invalid("the field {} is {}, not {}", Quoted(name),
                 kKinds[field->index()], kKinds[kKind]);
}

}  // namespace

extern "C" {

stowtable_error* stowtable_report_integer(const stowtable_report* report,
                                          const char* name, int64_t* value) {
  return Guard([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t* field,
                     FieldOf<STOWTABLE_FIELD_INTEGER>(report, name));
    Need(value) = *field;
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_report_real(const stowtable_report* report,
                                       const char* name, double* value) {
  return Guard([&]() -> absl::Status {
    if (const auto whole = FieldOf<STOWTABLE_FIELD_INTEGER>(report, name);
        whole.ok()) {
      Need(value) = static_cast<double>(**whole);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const double* field,
                     FieldOf<STOWTABLE_FIELD_REAL>(report, name));
    Need(value) = *field;
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_report_string(const stowtable_report* report,
                                         const char* name,
                                         stowtable_string* value) {
  return Guard([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::string* field,
                     FieldOf<STOWTABLE_FIELD_STRING>(report, name));
    Need(value) = ToC(*field);
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_report_list_size(const stowtable_report* report,
                                            const char* name, size_t* size) {
  return Guard([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto* list,
                     FieldOf<STOWTABLE_FIELD_LIST>(report, name));
    Need(size) = list->size();
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_report_item(const stowtable_report* report,
                                       const char* name, size_t index,
                                       const stowtable_report** item) {
  return Guard([&]() -> absl::Status {
    Need(item) = nullptr;
    ASSIGN_OR_RETURN(const auto* list,
                     FieldOf<STOWTABLE_FIELD_LIST>(report, name));
    if (index >= list->size()) {
      return Invalid("the list {} has no item {}: its size is {}", Quoted(name),
                     index, list->size());
    }
    *item = &(*list)[index];
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_report_quantile(const stowtable_report* report,
                                           const char* histogram, double share,
                                           double* seconds) {
  return Guard([&]() -> absl::Status {
    const bool is_share = share >= 0 && share <= 1;
    if (!is_share) return Invalid("the share {} is not from 0 to 1", share);
    ASSIGN_OR_RETURN(const LatencyHistogram* calls,
                     Named(Need(report).histograms, histogram, "histogram"));
    Need(seconds) = absl::ToDoubleSeconds(calls->Quantile(share));
    return absl::OkStatus();
  });
}

const char* stowtable_report_field(const stowtable_report* report, size_t index,
                                   int* kind) {
  if (index >= report->fields.size()) return nullptr;
  const auto& [name, value] = report->fields[index];
  if (kind != nullptr) *kind = static_cast<int>(value.index());
  return name.c_str();
}

void stowtable_report_free(stowtable_report* report) { delete report; }

}  // extern "C"
}  // namespace stowtable::bindings
