#include "run.h"

#include <algorithm>
#include <csignal>

#include "base/status.h"
#include "command.h"
#include "names.h"
#include "progress.h"

namespace stowtable::cli {
namespace {

struct Subcommand {
  const char* name;
  NewCommand* make;
  const char* summary;
};

constexpr Subcommand kSubcommands[] = {
    {"import", NewImport, "Load files into a table"},
    {"export", NewExport, "Write a table to a file"},
    {"get", NewGet, "Print the values of keys"},
    {"head", NewHead, "Print the first rows of a table"},
    {"put", NewPut, "Add or overwrite one row"},
    {"remove", NewRemove, "Remove rows"},
    {"info", NewInfo, "List the tables of a store or snapshot"},
    {"rename", NewRename, "Give a table another name or container"},
    {"copy", NewCopy, "Copy a table within its store"},
    {"alter", NewAlter, "Change a table's time to live or attributes"},
    {"drop", NewDrop, "Delete a table"},
    {"compact", NewCompact, "Remove expired rows and give back disk space"},
    {"snapshot", NewSnapshot, "Write a snapshot, a delta or a backup"},
    {"restore", NewRestore, "Make a store, or its tables, from a snapshot"},
    {"verify", NewVerify, "Check every checksum, count and key order"},
    {"diff", NewDiff, "Compare two stores or snapshots"},
    {"recover", NewRecover, "Rebuild a damaged store"},
    {"reshard", NewReshard, "Deal a table into another number of shards"},
};

std::string Overview() {
  std::string text =
      "Durable lookup tables\n"
      "Usage: stowtable COMMAND [OPTIONS] ARGUMENTS\n\nCommands:\n";
  for (const Subcommand& command : kSubcommands) {
    text += fmt::format("  {:<10}{}\n", command.name, command.summary);
  }
  return text + R"(
Examples:
  stowtable import data words words.vec
  stowtable get data words harbour ferry
  stowtable snapshot data monday.stow --label 'before the migration'
  stowtable restore monday.stow copy

`stowtable COMMAND --help` has more; `stowtable --version` prints the version.
Exit status: 0 done; 1 failed, found a difference or missed a key; 2 wrong usage.
)";
}

Outcome NoSuchCommand(const std::string& word) {
  std::string text = fmt::format("there is no command {}", Quoted(word));
  for (const Subcommand& command : kSubcommands) {
    if (IsNear(word, command.name)) {
      text += fmt::format("; did you mean {}?", command.name);
      break;
    }
  }
  Complain(text + "\nRun `stowtable --help` for a list.");
  return Outcome::kWrongUsage;
}

// CLI11 reads a word in brackets as a list, so that the key [PAD] would become
// PAD. Such a word passes through it behind a NUL, which no argument can hold.
std::string Guarded(const std::string& word) {
  return word.starts_with('[') ? '\0' + word : word;
}

std::string Unguarded(const std::string& word) {
  return word.substr(word.starts_with('\0') ? 1 : 0);
}

// Newer versions of CLI11 would reflow the examples in the footer.
std::string HelpOf(CLI::App& parser) {
  const std::string footer = parser.get_footer();
  std::string help = parser.footer("")->help();
  help.erase(help.find_last_not_of('\n') + 1);
  return fmt::format("{}\n\n{}\n", help, footer);
}

// Each subcommand has a parser to itself. Under a parent, CLI11 would take the
// key ++ for the end of the subcommand, and mishandle -- among the keys.
Outcome RunSubcommand(const Subcommand& subcommand,
                      const std::vector<std::string>& words) {
  CLI::App parser(subcommand.summary,
                  fmt::format("stowtable {}", subcommand.name));
  parser.get_formatter()->column_width(26);
  parser.get_formatter()->label("Positionals", "Arguments");
  const std::unique_ptr<Command> command = subcommand.make(parser);
  for (CLI::Option* option : parser.get_options()) option->transform(Unguarded);
  std::vector<std::string> reversed(words.size() - 1);
  std::transform(words.rbegin(), words.rend() - 1, reversed.begin(), Guarded);
  try {
    parser.parse(std::move(reversed));
  } catch (const CLI::CallForHelp&) {
    Print(HelpOf(parser));
    return Outcome::kDone;
  } catch (const CLI::ParseError& error) {
    // A key taken for an option would otherwise be reported as missing.
    std::vector<std::string> unused = parser.remaining();
    std::erase(unused, "--");
    const std::string cause =
        unused.empty() ? error.what()
                       : "unexpected argument " + Quoted(Unguarded(unused[0]));
    Complain(fmt::format("{}\nRun `{} --help` for usage and examples.", cause,
                         parser.get_name()));
    return Outcome::kWrongUsage;
  }
  const absl::StatusOr<Outcome> outcome =
      CatchAsStatus([&] { return command->Run(); });
  if (outcome.ok()) return *outcome;
  Complain(absl::IsCancelled(outcome.status())
               ? "interrupted; " + command->AfterInterrupt()
               : std::string(Message(outcome.status())));
  RaisePendingSignal();
  return Outcome::kFailed;
}

Outcome Dispatch(const std::vector<std::string>& words) {
  if (words.empty()) {
    std::fputs(Overview().c_str(), stderr);
    return Outcome::kWrongUsage;
  }
  const std::string& first = words.front();
  if (first == "help" && words.size() > 1) {
    return Dispatch({words[1], "--help"});
  }
  if (first == "help" || first == "--help" || first == "-h") {
    Print(Overview());
    return Outcome::kDone;
  }
  if (first == "--version") {
    Print("stowtable " STOWTABLE_VERSION "\n");
    return Outcome::kDone;
  }
  for (const Subcommand& subcommand : kSubcommands) {
    if (first == subcommand.name) return RunSubcommand(subcommand, words);
  }
  return NoSuchCommand(first);
}

}  // namespace

int Run(const std::vector<std::string>& arguments) {
  // A file that outgrows `ulimit -f` is then an error to clean up after.
  std::signal(SIGXFSZ, SIG_IGN);
  Outcome outcome = Dispatch(arguments);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    Complain("cannot write to standard output");
    outcome = Outcome::kFailed;
  }
  return static_cast<int>(outcome);
}

}  // namespace stowtable::cli
