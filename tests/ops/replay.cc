#include "ops/replay.h"

#include <cmath>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "ops/tensor.h"
#include "ops/tensors.h"

namespace stowtable::ops {
namespace {

using Json = nlohmann::json;

// A difference is thrown, so that it cannot pass for an error that was
// expected.
void Require(bool condition, const std::string& complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

DType ToDType(const Json& name) {
  return ParseDType(name.get<std::string>()).value();
}

double ToDouble(const Json& number) {
  return number.is_string() ? std::stod(number.get<std::string>())
                            : number.get<double>();
}

float ToFloat(const Json& number) {
  return static_cast<float>(ToDouble(number));
}

void AppendElement(const Json& element, Array& out) {
  const auto append = [&out](auto value) {
    out.Append({out.dtype(), &value, 1});
  };
  switch (out.dtype()) {
    case DType::kBool:
      return append(element.get<bool>());
    case DType::kFloat16:
      return append(Float16::FromFloat(ToFloat(element)));
    case DType::kBFloat16:
      return append(BFloat16::FromFloat(ToFloat(element)));
    case DType::kFloat32:
      return append(ToFloat(element));
    case DType::kFloat64:
      return append(ToDouble(element));
    case DType::kComplex64:
      return append(
          std::complex(ToFloat(element.at(0)), ToFloat(element.at(1))));
    case DType::kComplex128:
      return append(
          std::complex(ToDouble(element.at(0)), ToDouble(element.at(1))));
    case DType::kString:
      return append(
          std::string_view(absl::HexStringToBytes(element.get<std::string>())));
    default:  // A narrower integer is the first bytes of a wide one.
      return append(element.get<uint64_t>());
  }
}

// Every "nan" becomes the same bits, so comparing bits is right for them too.
Tensor ToTensor(const Json& tensor) {
  Tensor out{Array(ToDType(tensor.at("dtype"))),
             tensor.at("shape").get<Shape>()};
  for (const Json& element : tensor.at("data")) {
    AppendElement(element, out.elements);
  }
  return out;
}

class Replayer {
 public:
  absl::Status Run(const Json& step) {
    step_ = &step;
    const std::string op = step.at("op");
    if (op.starts_with("Mutable")) return Open(op);
    if (op.starts_with("LookupTable")) return Lookup(op);
    if (op.starts_with("Add")) return Add(op);
    if (op == "TakeManySparseFromTensorsMap") return Take();
    Require(op == "ResetContainers", "unknown op");
    return ResetContainers(store_, step.at("containers"));
  }

  bool IsPrivate(const std::string& id) const {
    return tables_.contains(id) && tables_.at(id).private_table;
  }

  void Reopen() {
    const absl::Status closed = store_.Close();
    Require(closed.ok(), closed.ToString());
    store_ = Must(Store::Open(dir_.path(), {.mode = OpenMode::kMustExist}));
  }

 private:
  Tensor Arg(const char* name) const { return ToTensor(step_->at(name)); }
  std::string Text(const char* name) const { return step_->value(name, ""); }
  MapAttrs Map() const {
    return {Text("container"), Text("shared_name"), Text("node_name")};
  }

  // Nothing to compare if the step was to fail; the caller reports that.
  const Json* Expected(const char* name) const {
    return step_->contains("expect") ? &step_->at("expect").at(name) : nullptr;
  }
  void Expect(const char* name, const Tensor& got) const {
    const Json* wanted = Expected(name);
    Require(
        wanted == nullptr || ToTensor(*wanted) == got,
        fmt::format("{} differs; it is {}{}", name,
                    DTypeName(got.elements.dtype()), DescribeShape(got.shape)));
  }

  absl::Status Open(const std::string& op) {
    const TableAttrs attrs{Text("container"),
                           Text("shared_name"),
                           Text("node_name"),
                           step_->value("use_node_name_sharing", false),
                           ToDType(step_->at("key_dtype")),
                           ToDType(step_->at("value_dtype")),
                           step_->value("value_shape", Shape{})};
    absl::StatusOr<Handle> handle;
    if (op == "MutableHashTableV2") {
      handle = MutableHashTable(store_, attrs);
    } else if (op == "MutableHashTableOfTensorsV2") {
      handle = MutableHashTableOfTensors(store_, attrs);
    } else {
      Require(op == "MutableDenseHashTableV2", "unknown op");
      DenseAttrs dense{Arg("empty_key"), Arg("deleted_key")};
      dense.initial_num_buckets =
          step_->value("initial_num_buckets", dense.initial_num_buckets);
      if (step_->contains("max_load_factor")) {
        dense.max_load_factor = ToFloat(step_->at("max_load_factor"));
      }
      handle = MutableDenseHashTable(store_, attrs, dense);
    }
    if (handle.ok()) tables_[Text("id")] = *handle;
    return handle.status();
  }

  absl::Status Lookup(const std::string& op) {
    const Handle& table = tables_.at(Text("table"));
    if (op == "LookupTableInsertV2") {
      return LookupTableInsert(store_, table, Arg("keys"), Arg("values"));
    }
    if (op == "LookupTableRemoveV2") {
      return LookupTableRemove(store_, table, Arg("keys"));
    }
    if (op == "LookupTableImportV2") {
      const Tensor keys = Arg("keys");
      RETURN_IF_ERROR(LookupTableImport(store_, table, keys, Arg("values")));
      CheckBuckets(table, keys);
    } else if (op == "LookupTableFindV2") {
      ASSIGN_OR_RETURN(
          const Tensor values,
          LookupTableFind(store_, table, Arg("keys"), Arg("default_value")));
      Expect("values", values);
    } else if (op == "LookupTableSizeV2") {
      ASSIGN_OR_RETURN(const int64_t size, LookupTableSize(store_, table));
      Require(Expected("size") == nullptr || *Expected("size") == size,
              fmt::format("size differs; it is {}", size));
    } else {
      Require(op == "LookupTableExportV2", "unknown op");
      ASSIGN_OR_RETURN(const Entries all, LookupTableExport(store_, table));
      Expect("keys", all.keys);
      Expect("values", all.values);
    }
    return absl::OkStatus();
  }

  // TensorFlow laid these arrays out, so they test our copy of its hash: a
  // search by it must find each entry.
  void CheckBuckets(const Handle& table, const Tensor& buckets) const {
    if (!table.dense) return;
    const Array& empty = table.dense->empty_key.elements;
    const AnyTable now =
        table.private_table
            ? *table.private_table
            : Must(store_.GetTable({table.container, table.name}));
    // After a reset the name may have come back as another kind of table.
    std::string sentinel;
    AppendBytes(empty, sentinel);
    auto attributes = now.options().attributes;
    if (attributes["tf.empty_key"] != sentinel) return;
    const Array keys = Must(LookupTableExport(store_, table)).keys.elements;
    for (size_t i = 0; i < keys.size(); i += empty.size()) {
      Require(
          Probe(buckets, Elements(keys).Slice(i, empty.size()), *table.dense)
              .has_value(),
          "our hash does not lead to a row that TensorFlow placed");
    }
  }

  absl::Status Add(const std::string& op) {
    const SparseTensor sparse{Arg("sparse_indices"), Arg("sparse_values"),
                              Arg("sparse_shape")};
    std::vector<int64_t> handles(1);
    if (op == "AddSparseToTensorsMap") {
      ASSIGN_OR_RETURN(handles[0],
                       AddSparseToTensorsMap(store_, Map(), sparse));
    } else {
      Require(op == "AddManySparseToTensorsMap", "unknown op");
      ASSIGN_OR_RETURN(handles,
                       AddManySparseToTensorsMap(store_, Map(), sparse));
    }
    const Json* symbols = Expected("handles");
    if (symbols == nullptr) return absl::OkStatus();
    Require(symbols->size() == handles.size(), "the number of handles differs");
    for (size_t i = 0; i < handles.size(); ++i) {
      Require(handles[i] >= 0, "a handle is negative");
      handles_[symbols->at(i)] = handles[i];
    }
    return absl::OkStatus();
  }

  absl::Status Take() {
    std::vector<int64_t> handles;
    for (const Json& handle : step_->at("handles")) {
      handles.push_back(handle.is_string() ? handles_.at(handle)
                                           : handle.get<int64_t>());
    }
    const Shape shape =
        step_->value("handles_shape", Shape{std::ssize(handles)});
    ASSIGN_OR_RETURN(
        const SparseTensor taken,
        TakeManySparseFromTensorsMap(store_, Map(), Ints(handles, shape),
                                     ToDType(step_->at("dtype"))));
    Expect("sparse_indices", taken.indices);
    Expect("sparse_values", taken.values);
    Expect("sparse_shape", taken.shape);
    return absl::OkStatus();
  }

  test::TempDir dir_;
  Store store_ = Must(Store::Open(dir_.path()));
  const Json* step_ = nullptr;
  std::map<std::string, Handle> tables_;
  std::map<std::string, int64_t> handles_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> ReadScenarios(
    const std::string& folder) {
  std::set<std::string> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".jsonl") files.insert(entry.path());
  }
  std::vector<std::string> scenarios;
  for (const std::string& file : files) {
    const std::vector<std::string> lines =
        absl::StrSplit(test::ReadFile(file), '\n', absl::SkipWhitespace());
    scenarios.insert(scenarios.end(), lines.begin(), lines.end());
  }
  if (scenarios.empty()) return Invalid("no scenarios in {}", folder);
  return scenarios;
}

absl::Status Replay(const std::string& scenario, bool reopen) {
  std::string place = "a scenario";
  try {
    const Json parsed = Json::parse(scenario);
    const std::string name = parsed.at("name");
    const Json& steps = parsed.at("steps");
    Replayer replayer;
    const auto uses_private = [&replayer](const Json& step) {
      return replayer.IsPrivate(step.value("table", ""));
    };
    for (auto step = steps.begin(); step != steps.end(); ++step) {
      if (step->value("tf_limit", false)) continue;
      place = fmt::format("{}, step {} ({})", name, step - steps.begin(),
                          step->value("op", ""));
      if (reopen && std::none_of(step, steps.end(), uses_private)) {
        replayer.Reopen();
      }
      Require(step->contains("expect") != step->contains("error"),
              "a step needs either `expect` or `error`");
      const absl::Status status = replayer.Run(*step);
      const std::string wanted = step->value("error", "OK");
      Require(absl::StatusCodeToString(status.code()) == wanted,
              fmt::format("wanted {}, got {}", wanted, status.ToString()));
    }
  } catch (const std::exception& difference) {
    return Error(Code::kInternal, "{}: {}", place, difference.what());
  }
  return absl::OkStatus();
}

}  // namespace stowtable::ops
