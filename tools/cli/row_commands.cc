// get, head, put and remove.

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <set>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "command.h"
#include "names.h"
#include "schema/definition.h"
#include "stowtable/formats.h"

namespace stowtable::cli {
namespace {

Array Joined(const std::vector<Array>& keys, DType dtype) {
  Array batch(dtype);
  for (const Array& key : keys) batch.Append(key);
  return batch;
}

// One key or value of a batch.
Elements RowOf(Elements batch, size_t row, const Shape& shape) {
  const size_t elements = ElementCount(shape);
  return batch.Slice(row * elements, elements);
}

// A command that is given keys.
class KeyCommand : public Command {
 protected:
  explicit KeyCommand(CLI::App& app) : Command(app) {
    parser().add_flag("--hex", hex_, "Keys are given as hex digits");
  }

  absl::StatusOr<std::vector<Array>> ParseKeys(
      const std::vector<std::string>& words, const TableOptions& table) const {
    std::vector<Array> keys;
    for (const std::string& word : words) {
      absl::StatusOr<Array> key =
          (hex_ ? ParseHex : ParseText)(word, table.key_dtype, table.key_shape);
      RETURN_IF_ERROR(At("bad key", key.status()));
      keys.push_back(*std::move(key));
    }
    return keys;
  }

  void PrintRow(const TableOptions& table, Elements key, Elements value) const {
    Print(json_ ? RowToJson(table, key, value) + "\n"
                : fmt::format("{}\t{}\n", ToDisplayText(key, table.key_shape),
                              ToDisplayText(value, table.value_shape)));
  }

  void ComplainOfMiss(const Array& key, const TableOptions& table) const {
    const bool is_text =
        table.key_dtype == DType::kString && table.key_shape.empty();
    Complain(fmt::format("{} has no key {}", NameText(name_),
                         is_text ? Quoted(key.as<std::string>()[0])
                                 : ToDisplayText(key, table.key_shape)));
  }

  std::string path_;
  TableName name_;

 private:
  bool hex_ = false;
};

class GetCommand : public KeyCommand {
 public:
  explicit GetCommand(CLI::App& app) : KeyCommand(app) {
    PathWord("PATH", path_);
    TableWord(name_);
    Words("KEY", words_, "The keys; a vector is written 1,2,3");
    Examples(
        "Prints each key, a tab and its value. Exits with 1 if a key is "
        "absent.\nPut -- before keys that begin with a dash and are not "
        "numbers.",
        {"get data words harbour ferry", "get data words harbour pier --json",
         "get data words --hex 6665727279"});
  }

  absl::StatusOr<Outcome> Run() override {
    ASSIGN_OR_RETURN(const View view, View::Open(path_));
    ASSIGN_OR_RETURN(const AnyTable table, GetTable(view, name_, path_));
    const TableOptions& type = table.options();
    ASSIGN_OR_RETURN(const std::vector<Array> keys, ParseKeys(words_, type));
    Array values(type.value_dtype,
                 keys.size() * ElementCount(type.value_shape));
    std::vector<uint8_t> found(keys.size());
    RETURN_IF_ERROR(table.Find(Joined(keys, type.key_dtype),
                               Array(type.value_dtype, 1), values, found));
    Outcome outcome = Outcome::kDone;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (found[i]) {
        PrintRow(type, keys[i], RowOf(values, i, type.value_shape));
        continue;
      }
      outcome = Outcome::kFailed;
      if (json_) {
        Print(RowToJson(type, keys[i], std::nullopt) + "\n");
      } else {
        ComplainOfMiss(keys[i], type);
      }
    }
    return outcome;
  }

 private:
  std::vector<std::string> words_;
};

class HeadCommand : public KeyCommand {
 public:
  explicit HeadCommand(CLI::App& app) : KeyCommand(app) {
    PathWord("PATH", path_);
    TableWord(name_);
    parser()
        .add_option_function<std::string>(
            "-n", [this](const std::string& text) { SetLimit(text); },
            "How many rows, or all (default: 10)")
        ->option_text("N");
    CLI::Option* from =
        Repeated("--from", from_, "Start at this key, or at the next there is")
            ->multi_option_policy(CLI::MultiOptionPolicy::Throw)
            ->option_text("KEY");
    parser().get_option("--hex")->needs(from)->option_text(" ");
    parser().add_flag("--keys-only", options_.keys_only, "Print no values");
    DeclareParts();
    Examples(
        "Prints rows in key order, as get does. A key's part depends on that "
        "key alone.",
        {"head data words", "head data tokens -n 2 --from p --keys-only",
         "head data tokens -n all --part 0 --parts 2 --json"});
  }

  absl::StatusOr<Outcome> Run() override {
    ASSIGN_OR_RETURN(const View view, View::Open(path_));
    ASSIGN_OR_RETURN(const AnyTable table, GetTable(view, name_, path_));
    const TableOptions& type = table.options();
    ASSIGN_OR_RETURN(const std::vector<Array> from, ParseKeys(from_, type));
    CursorOptions options = options_;
    if (!from.empty()) options.from = from[0];
    ASSIGN_OR_RETURN(Cursor cursor, table.Export(options));
    Array keys;
    Array values;
    // main() reports output that cannot be written.
    for (uint64_t left = limit_; left > 0 && std::ferror(stdout) == 0;) {
      ASSIGN_OR_RETURN(const size_t rows, cursor.Next(keys, values));
      if (rows == 0) break;
      for (size_t i = 0; i < rows && left > 0; ++i, --left) {
        const Elements key = RowOf(keys, i, type.key_shape);
        if (options.keys_only) {
          PrintKey(type, key);
        } else {
          PrintRow(type, key, RowOf(values, i, type.value_shape));
        }
      }
    }
    return Outcome::kDone;
  }

 private:
  void SetLimit(const std::string& text) {
    if (text == "all") {
      limit_ = UINT64_MAX;
    } else if (!absl::SimpleAtoi(text, &limit_)) {
      throw CLI::ValidationError("-n must be a number of rows, or all");
    }
  }

  void DeclareParts() {
    CLI::Option* part = Number("--part", options_.part, 0,
                               "Only the keys of this part, counted from 0");
    CLI::Option* parts =
        Number("--parts", options_.parts, 1, "How many parts there are");
    part->needs(parts)->option_text("I");
    parts->needs(part);
    parser().callback([this] {
      if (options_.part < options_.parts) return;
      throw CLI::ValidationError(
          "--part counts from 0, so it must be less than --parts");
    });
  }

  void PrintKey(const TableOptions& table, Elements key) const {
    if (!json_) return Print(ToDisplayText(key, table.key_shape) + "\n");
    // A value of null would say that the key is absent.
    const std::string row = RowToJson(table, key, std::nullopt);
    Print(row.substr(0, row.rfind(',')) + "}\n");
  }

  uint64_t limit_ = 10;
  std::vector<std::string> from_;  // one key at most
  CursorOptions options_;
};

class PutCommand : public KeyCommand {
 public:
  explicit PutCommand(CLI::App& app) : KeyCommand(app) {
    Word("STORE", path_, "The store");
    TableWord(name_);
    Word("KEY", key_, "The key; a vector is written 1,2,3");
    Words("VALUE", words_, "A string, or numbers as 1 2, 1,2 or [1, 2]");
    Examples("The table must exist; import makes tables.",
             {"put data words pier 1 -0.5 2", "put data tokens '[MASK]' 3"});
  }

  absl::StatusOr<Outcome> Run() override {
    ASSIGN_OR_RETURN(const Store store, OpenStore(path_));
    ASSIGN_OR_RETURN(const AnyTable table, GetTable(store, name_, path_));
    const TableOptions& type = table.options();
    if (type.value_dtype == DType::kString && words_.size() > 1) {
      return Invalid("the value must be one argument, not {}; put it in quotes",
                     words_.size());
    }
    ASSIGN_OR_RETURN(const std::vector<Array> keys, ParseKeys({key_}, type));
    const absl::StatusOr<Array> value =
        ParseText(fmt::to_string(fmt::join(words_, " ")), type.value_dtype,
                  type.value_shape);
    RETURN_IF_ERROR(At("bad value", value.status()));
    RETURN_IF_ERROR(table.Insert(keys[0], *value));
    RETURN_IF_ERROR(store.Close());
    if (json_) Print(RowToJson(type, keys[0], *value) + "\n");
    return Outcome::kDone;
  }

 private:
  std::string key_;
  std::vector<std::string> words_;
};

class RemoveCommand : public KeyCommand {
 public:
  explicit RemoveCommand(CLI::App& app) : KeyCommand(app) {
    Word("STORE", path_, "The store");
    TableWord(name_);
    Words("KEY", words_, "The keys; a vector is written 1,2,3");
    Examples(
        "Removes the keys that are there, in one write. Exits with 1 if any "
        "was not.",
        {"remove data words pier"});
  }

  absl::StatusOr<Outcome> Run() override {
    ASSIGN_OR_RETURN(const Store store, OpenStore(path_));
    ASSIGN_OR_RETURN(const AnyTable table, GetTable(store, name_, path_));
    const TableOptions& type = table.options();
    ASSIGN_OR_RETURN(const std::vector<Array> keys, ParseKeys(words_, type));
    const Array batch = Joined(keys, type.key_dtype);

    std::vector<uint8_t> found(keys.size());
    RETURN_IF_ERROR(table.Contains(batch, found));
    RETURN_IF_ERROR(table.Remove(batch));
    RETURN_IF_ERROR(store.Close());

    std::set<std::string> removed;  // a key may have been given twice
    int64_t absent = 0;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (found[i]) {
        removed.insert(ToDisplayText(keys[i], type.key_shape));
      } else {
        ComplainOfMiss(keys[i], type);
        ++absent;
      }
    }
    Report({{"removed", removed.size()}, {"absent", absent}},
           fmt::format("removed {}\n", Counted(std::ssize(removed), "row")));
    return absent == 0 ? Outcome::kDone : Outcome::kFailed;
  }

 private:
  std::vector<std::string> words_;
};

}  // namespace

std::unique_ptr<Command> NewGet(CLI::App& app) {
  return std::make_unique<GetCommand>(app);
}

std::unique_ptr<Command> NewHead(CLI::App& app) {
  return std::make_unique<HeadCommand>(app);
}

std::unique_ptr<Command> NewPut(CLI::App& app) {
  return std::make_unique<PutCommand>(app);
}

std::unique_ptr<Command> NewRemove(CLI::App& app) {
  return std::make_unique<RemoveCommand>(app);
}

}  // namespace stowtable::cli
