// get, put and remove.

#include <fmt/ranges.h>

#include <functional>
#include <numeric>
#include <set>

#include "base/status.h"
#include "command.h"
#include "names.h"
#include "stowtable/formats.h"

namespace stowtable::cli {
namespace {

// A command that is given keys.
class KeyCommand : public Command {
 protected:
  explicit KeyCommand(const Invocation& invocation) : Command(invocation) {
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
  explicit GetCommand(const Invocation& invocation) : KeyCommand(invocation) {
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
    ASSIGN_OR_RETURN(const View view, OpenView(path_));
    ASSIGN_OR_RETURN(const AnyTable table, GetTable(view, name_, path_));
    const TableOptions& type = table.options();
    ASSIGN_OR_RETURN(const std::vector<Array> keys, ParseKeys(words_, type));
    Outcome outcome = Outcome::kDone;
    const Array zero(type.value_dtype, 1);
    Array value(type.value_dtype,
                std::reduce(type.value_shape.begin(), type.value_shape.end(),
                            int64_t{1}, std::multiplies()));
    for (const Array& key : keys) {
      uint8_t found = 0;
      RETURN_IF_ERROR(table.Find(key, zero, value, {&found, 1}));
      if (!found) outcome = Outcome::kFailed;
      if (json_) {
        std::optional<Elements> shown;
        if (found) shown = value;
        Print(RowToJson(type, key, shown) + "\n");
      } else if (found) {
        Print(fmt::format("{}\t{}\n", ToDisplayText(key, type.key_shape),
                          ToDisplayText(value, type.value_shape)));
      } else {
        ComplainOfMiss(key, type);
      }
    }
    return outcome;
  }

 private:
  std::vector<std::string> words_;
};

class PutCommand : public KeyCommand {
 public:
  explicit PutCommand(const Invocation& invocation) : KeyCommand(invocation) {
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
  explicit RemoveCommand(const Invocation& invocation)
      : KeyCommand(invocation) {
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
    Array batch(type.key_dtype);
    for (const Array& key : keys) batch.Append(key);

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

std::unique_ptr<Command> NewGet(const Invocation& invocation) {
  return std::make_unique<GetCommand>(invocation);
}

std::unique_ptr<Command> NewPut(const Invocation& invocation) {
  return std::make_unique<PutCommand>(invocation);
}

std::unique_ptr<Command> NewRemove(const Invocation& invocation) {
  return std::make_unique<RemoveCommand>(invocation);
}

}  // namespace stowtable::cli
