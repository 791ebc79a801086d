// One JSON object a line.

#include <map>

#include "base/status.h"
#include "formats/cell.h"
#include "formats/element.h"
#include "formats/escape.h"
#include "formats/file_limits.h"
#include "formats/readers.h"
#include "formats/records/json.h"
#include "formats/records/lines.h"
#include "formats/writers.h"

namespace stowtable::formats {
namespace {

using ScalarKind = JsonScalar::Kind;

bool IsNonFiniteWord(const JsonScalar& scalar) {
  return scalar.kind == ScalarKind::kString &&
         (scalar.text == "nan" || scalar.text == "inf" ||
          scalar.text == "-inf");
}

// The narrowest dtype that a tensor with this first scalar may have.
DType GuessFrom(const JsonTensor& tensor) {
  if (tensor.scalars.empty()) return DType::kFloat32;
  if (tensor.scalars[0].kind == ScalarKind::kBool) return DType::kBool;
  return tensor.scalars[0].kind == ScalarKind::kString ? DType::kString
                                                       : DType::kInt64;
}

bool Suits(const JsonScalar& scalar, DType dtype) {
  if (dtype == DType::kString) return scalar.kind == ScalarKind::kString;
  if (dtype == DType::kBool) return scalar.kind == ScalarKind::kBool;
  return scalar.kind == ScalarKind::kNumber || IsNonFiniteWord(scalar);
}

absl::Status MixedKinds(std::string_view what, const JsonScalar& scalar,
                        DType dtype) {
  const bool string = scalar.kind == ScalarKind::kString;
  return Invalid("{}{} among {} {}s; pass --{}-dtype to convert",
                 string ? "the string " : "",
                 string ? Quoted(scalar.text) : scalar.text.substr(0, 40),
                 DTypeName(dtype), what, what);
}

// The members of a line that make its row.
class JsonRow {
 public:
  explicit JsonRow(const ImportOptions& options)
      : key_name_(options.key_column.empty() ? "key" : options.key_column),
        value_names_(options.value_columns) {
    if (value_names_.empty()) value_names_ = {"value"};
    Want(key_name_);
    for (const std::string& name : value_names_) Want(name);
  }

  absl::Status Parse(std::string_view line) {
    if (!TrimSpaces(line).starts_with('{')) {
      return Invalid("expected one JSON object a line, but found {}",
                     Quoted(line));
    }
    for (auto& [name, member] : members_) member.reset();
    RETURN_IF_ERROR(VisitJson(line, [this](auto path, JsonTensor& tensor) {
      return Keep(path, tensor);
    }));
    ASSIGN_OR_RETURN(key, Member(key_name_, "--key-column"));
    if (value_names_.size() == 1) {
      ASSIGN_OR_RETURN(value, Member(value_names_[0], "--value-columns"));
      return absl::OkStatus();
    }
    value = {};
    for (const std::string& name : value_names_) {
      ASSIGN_OR_RETURN(const JsonTensor part, Member(name, "--value-columns"));
      value.scalars.insert(value.scalars.end(), part.scalars.begin(),
                           part.scalars.end());
      value.shape.push_back(static_cast<int64_t>(part.scalars.size()));
    }
    // Or numbers would slide from one member's place into another's.
    if (part_sizes_.empty()) part_sizes_ = value.shape;
    if (value.shape != part_sizes_) {
      return Invalid("the members have {} elements, and earlier had {}",
                     ShapeText(value.shape), ShapeText(part_sizes_));
    }
    value.shape = {static_cast<int64_t>(value.scalars.size())};
    return absl::OkStatus();
  }

  JsonTensor key;
  JsonTensor value;

 private:
  void Want(const std::string& name) {
    members_[name];
    members_[name + std::string(kHexSuffix)];
  }

  absl::Status Keep(std::span<const std::string> path, JsonTensor& tensor) {
    const auto member = members_.find(path[0]);
    if (member == members_.end()) return absl::OkStatus();
    // Spark ML wraps a dense vector as {"type": 1, "values": [...]}.
    const bool wrapped = path.size() == 2 && path[1] == "values";
    if (path.size() == 2 && path[1] == "type") {
      if (tensor.AsScalar(ScalarKind::kNumber) == "1") return absl::OkStatus();
    }
    if ((path.size() > 1 && !wrapped) || !tensor.regular) {
      return Invalid("{} must be a scalar, or arrays of equal length",
                     Quoted(path[0]));
    }
    if (member->second) return Invalid("{} comes twice", Quoted(path[0]));
    member->second = std::move(tensor);
    return absl::OkStatus();
  }

  absl::StatusOr<JsonTensor> Member(const std::string& name,
                                    std::string_view flag) const {
    const auto& plain = members_.at(name);
    const auto& hex = members_.at(name + std::string(kHexSuffix));
    if (!plain && !hex) {
      return Invalid("there is no member {}; choose another with {}",
                     Quoted(name), flag);
    }
    const bool use_hex = hex && (!plain || plain->AsScalar(ScalarKind::kNull));
    JsonTensor tensor = use_hex ? *hex : *plain;
    for (JsonScalar& scalar : tensor.scalars) {
      if (scalar.kind == ScalarKind::kNull) {
        return Invalid("a value is missing: {} has a null", Quoted(name));
      }
      if (!use_hex) continue;
      const std::optional<std::string> bytes = FromHex(scalar.text);
      if (!bytes || scalar.kind != ScalarKind::kString) {
        return Invalid("{} is not a string of hex digits", Quoted(scalar.text));
      }
      scalar.text = *bytes;
    }
    return tensor;
  }

  const std::string key_name_;
  std::vector<std::string> value_names_;
  std::map<std::string, std::optional<JsonTensor>> members_;
  Shape part_sizes_;
};

class JsonlReader {
 public:
  explicit JsonlReader(Reading& job)
      : sources_(job.sources), sink_(job.sink), row_(job.options) {}

  absl::Status AddRow(std::string_view text, int64_t line) {
    RETURN_IF_ERROR(row_.Parse(text));
    RETURN_IF_ERROR(UnquoteVector());
    NoteQuotedNumbers(line);
    RETURN_IF_ERROR(Declare());
    RETURN_IF_ERROR(ReadKey());
    RETURN_IF_ERROR(ReadValue());
    return sink_.Add(line);
  }

  absl::Status Finish() const {
    if (!all_quoted_numbers_ || quoted_line_ == 0) return absl::OkStatus();
    return Invalid(
        "line {}: the values are numbers in quotes; pass --value-dtype float32 "
        "to read them as numbers, or string to keep them as text",
        quoted_line_);
  }

 private:
  // Where numbers are asked for, one string may hold them all.
  absl::Status UnquoteVector() {
    if (sink_.given_value_dtype().value_or(DType::kString) == DType::kString) {
      return absl::OkStatus();
    }
    const auto text = row_.value.AsScalar(ScalarKind::kString);
    if (!text || !PrintedVector::Opens(*text)) return absl::OkStatus();
    PrintedVector vector;
    RETURN_IF_ERROR(vector.Parse(*text));
    row_.value = {.scalars = {}, .shape = vector.shape};
    for (const std::string_view number : vector.numbers) {
      row_.value.scalars.push_back({ScalarKind::kNumber, std::string(number)});
    }
    return absl::OkStatus();
  }

  // Integers alone prove nothing, since codes are kept as text.
  void NoteQuotedNumbers(int64_t line) {
    if (sink_.given_value_dtype()) return;
    for (const JsonScalar& scalar : row_.value.scalars) {
      if (!all_quoted_numbers_) return;
      const bool vector = PrintedVector::Opens(scalar.text);
      all_quoted_numbers_ = scalar.kind == ScalarKind::kString &&
                            (vector || IsNumber(scalar.text));
      if (quoted_line_ == 0 &&
          (vector || scalar.text.find('.') != std::string::npos)) {
        quoted_line_ = line;
      }
    }
  }

  absl::Status Declare() {
    if (row_.key.scalars.empty()) return Invalid("the key has no elements");
    Shape shape = row_.value.shape;
    if (IsComplex(sink_.given_value_dtype().value_or(DType{})) &&
        !row_.value.scalars.empty()) {
      if (shape.empty() || shape.back() != 2) {
        return Invalid("a complex number must be [real, imaginary]");
      }
      shape.pop_back();
    }
    const bool strings = row_.key.scalars[0].kind == ScalarKind::kString;
    return sink_.Declare({.key_dtype = strings ? DType::kString : DType::kInt64,
                          .value_dtype = GuessFrom(row_.value),
                          .key_shape = row_.key.shape,
                          .value_shape = std::move(shape)});
  }

  absl::Status ReadKey() {
    const MutableElements key = sink_.key();
    for (size_t i = 0; i < key.size(); ++i) {
      const JsonScalar& scalar = row_.key.scalars[i];
      if (!sink_.given_key_dtype() && !Suits(scalar, key.dtype())) {
        return MixedKinds("key", scalar, key.dtype());
      }
      if (!sink_.given_key_dtype() && key.dtype() == DType::kInt64 &&
          IsIntegerText(scalar.text) && scalar.text[0] != '-' &&
          !PlainInteger(scalar.text)) {
        // Pipes are not copied for the sake of so rare a case.
        if (sources_.can_rewind()) return sink_.WidenKeys(DType::kUint64);
        return Invalid(
            "the key {} does not fit in int64; pass --key-dtype uint64",
            Quoted(scalar.text));
      }
      RETURN_IF_ERROR(ParseKeyElement(scalar.text, key, i));
    }
    return absl::OkStatus();
  }

  absl::Status ReadValue() {
    const MutableElements value = AsReal(sink_.value());
    for (size_t i = 0; i < value.size(); ++i) {
      const JsonScalar& scalar = row_.value.scalars[i];
      if (!sink_.given_value_dtype() && !Suits(scalar, value.dtype())) {
        // The strings so far were floats that JSON has no number for.
        if (value.dtype() == DType::kString && !seen_text_ &&
            scalar.kind == ScalarKind::kNumber) {
          return sink_.WidenValues(DType::kFloat32);
        }
        return MixedKinds("value", scalar, value.dtype());
      }
      seen_text_ = seen_text_ || !IsNonFiniteWord(scalar);
      RETURN_IF_ERROR(sink_.ParseValue(scalar.text, value, i));
    }
    return absl::OkStatus();
  }

  const Sources& sources_;
  RowSink& sink_;
  JsonRow row_;
  bool seen_text_ = false;
  bool all_quoted_numbers_ = true;
  int64_t quoted_line_ = 0;
};

}  // namespace

absl::Status ReadJsonl(Reading& job) {
  JsonlReader reader(job);
  Lines lines(job.input, Lines::First::kSyntax);
  while (true) {
    ASSIGN_OR_RETURN(const auto text, lines.Next());
    if (!text) return reader.Finish();
    if (TrimSpaces(*text).empty()) continue;
    const int64_t line = lines.number();
    RETURN_IF_ERROR(BlameLine(line, reader.AddRow(*text, line)));
  }
}

absl::Status WriteJsonl(Writing& job) {
  const size_t parts = IsComplex(job.table.value_dtype) ? 2 : 1;
  if (ElementCount(job.table.value_shape) * parts > kMaxWidth) {
    return Invalid("the values are wider than the limit of {}; npy has none",
                   kMaxWidth);
  }
  return job.ForEachRow([&job](Elements key, Elements value) {
    return job.output.WriteLine(RowToJson(job.table, key, value));
  });
}

}  // namespace stowtable::formats
