// What the subcommands share. To add one, derive from Command, declare its
// maker at the end of this file, and list it in run.cc.

#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "output.h"
#include "stowtable/store.h"

namespace stowtable::cli {

// The exit status. A command that returns an error has failed too.
enum class Outcome { kDone = 0, kFailed = 1, kWrongUsage = 2 };

// The constructor declares the arguments, and binds them to members. Run is
// called once they have been parsed.
class Command {
 public:
  explicit Command(CLI::App& app);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  virtual absl::StatusOr<Outcome> Run() = 0;
  // What the user is told when Run has been cancelled.
  virtual std::string AfterInterrupt() const { return "nothing was changed"; }

 protected:
  CLI::App& parser() const { return parser_; }

  // Required positional arguments. Words takes all that are left.
  void Word(const char* name, std::string& word, const char* help);
  void Words(const char* name, std::vector<std::string>& words,
             const char* help);
  // A flag that may be repeated, each time with one word.
  CLI::Option* Repeated(const char* flag, std::vector<std::string>& words,
                        const char* help);
  // PATH: anything that View::Open reads.
  void PathWord(const char* name, std::string& path);
  // TABLE and --container.
  void TableWord(TableName& name);
  // --table, which may be repeated, and --container. See chosen_tables().
  void TableChoice(const char* help);
  // A flag whose value is the name of one of `choices`.
  template <typename T>
  void Choice(const char* flag, T& value,
              std::vector<std::pair<std::string, T>> choices, const char* help);
  // A flag whose value is a whole number, `least` or more.
  template <typename T>
  CLI::Option* Number(const char* flag, T& value, int least, const char* help);
  // --memory-budget, for OpenStore.
  void BudgetFlag();
  // The end of --help: remarks, and command lines less their "stowtable".
  void Examples(const char* remarks, const std::vector<const char*>& lines);

  std::vector<TableName> chosen_tables() const;
  // Takes the store's lock, so it is only for a command that writes there. All
  // reading goes through View::Open, which works beside a writer.
  absl::StatusOr<Store> OpenStore(const std::string& path,
                                  OpenMode mode = OpenMode::kMustExist) const;
  // Prints `json` under --json, and otherwise `text`.
  void Report(const Json& json, const std::string& text) const;

  bool json_ = false;

 private:
  CLI::App& parser_;
  std::vector<std::string> tables_;
  std::string container_;
  // Without a budget, changing one row would load its whole table.
  uint64_t memory_budget_ = uint64_t{256} << 20;
};

template <typename T>
void Command::Choice(const char* flag, T& value,
                     std::vector<std::pair<std::string, T>> choices,
                     const char* help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  const auto choose = [&value, choices](const std::string& name) {
    for (const auto& choice : choices) {
      if (choice.first == name) value = choice.second;
    }
  };
  parser()
      .add_option_function<std::string>(flag, choose, help)
      ->check(CLI::IsMember(names))
      ->option_text("NAME");
}

// CLI11's own conversion would read 08, as from `seq -w`, as a bad octal
// number.
template <typename T>
CLI::Option* Command::Number(const char* flag, T& value, int least,
                             const char* help) {
  const auto parse = [flag, &value, least](const std::string& text) {
    if (absl::SimpleAtoi(text, &value) && value >= least) return;
    throw CLI::ValidationError(
        fmt::format("{} must be a whole number, {} or more", flag, least));
  };
  return parser()
      .add_option_function<std::string>(flag, parse, help)
      ->option_text("N");
}

// Refuses to write `file` among the store's own files, if `path` is a store.
absl::Status CheckSparesStore(const std::string& path, const std::string& file);

using NewCommand = std::unique_ptr<Command>(CLI::App&);
NewCommand NewImport, NewExport;                   // file_commands.cc
NewCommand NewGet, NewHead, NewPut, NewRemove;     // row_commands.cc
NewCommand NewInfo, NewCompact;                    // store_commands.cc
NewCommand NewRename, NewCopy, NewAlter, NewDrop;  // table_commands.cc
NewCommand NewSnapshot, NewRestore;                // snapshot_commands.cc
NewCommand NewVerify, NewDiff, NewRecover;         // check_commands.cc
NewCommand NewReshard;                             // reshard.cc

}  // namespace stowtable::cli
