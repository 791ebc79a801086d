#include "command.h"

#include <filesystem>

#include "base/status.h"

namespace stowtable::cli {

Command::Command(CLI::App& app) : parser_(app) {
  parser().add_flag("--json", json_, "Print the result as JSON");
}

void Command::Word(const char* name, std::string& word, const char* help) {
  parser().add_option(name, word, help)->required()->option_text(" ");
}

void Command::Words(const char* name, std::vector<std::string>& words,
                    const char* help) {
  // An argument takes words until it has its least number, which take_all does
  // not insist on.
  constexpr int kAll = CLI::detail::expected_max_vector_size;
  Repeated(name, words, help)
      ->expected(kAll, kAll)
      ->required()
      ->option_text(" ");
}

// CLI11's own conversion to a vector gives some words, such as {}, a meaning.
CLI::Option* Command::Repeated(const char* flag,
                               std::vector<std::string>& words,
                               const char* help) {
  const CLI::callback_t keep = [&words](const CLI::results_t& results) {
    words = results;
    return true;
  };
  return parser().add_option(flag, keep, help)->take_all();
}

void Command::PathWord(const char* name, std::string& path) {
  Word(name, path, "A store, a snapshot, a delta or a folder of snapshots");
}

void Command::TableWord(TableName& name) {
  Word("TABLE", name.shared_name, "The table's shared name");
  parser()
      .add_option("--container", name.container,
                  "The table's container (default: localhost)")
      ->option_text("NAME");
}

void Command::TableChoice(const char* help) {
  CLI::Option* tables = Repeated("--table", tables_, help)->option_text("NAME");
  parser()
      .add_option("--container", container_,
                  "The container of those tables (default: localhost)")
      ->needs(tables)
      ->option_text("NAME");
}

void Command::BudgetFlag() {
  parser()
      .add_option("--memory-budget", memory_budget_,
                  "Memory for the store's buffers (default: 256MiB)")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true))
      // Runs first. The size would wrap around to a huge one.
      ->transform([](std::string size) {
        if (size.find('-') != std::string::npos) {
          throw CLI::ValidationError("a size cannot be negative");
        }
        return size;
      })
      ->option_text("SIZE");
}

void Command::Examples(const char* remarks,
                       const std::vector<const char*>& lines) {
  std::string footer = fmt::format("{}\n\nExamples:", remarks);
  for (const char* line : lines) {
    footer += fmt::format("\n  stowtable {}", line);
  }
  parser().footer(footer);
}

std::vector<TableName> Command::chosen_tables() const {
  std::vector<TableName> names;
  names.reserve(tables_.size());
  for (const std::string& table : tables_) names.push_back({container_, table});
  return names;
}

absl::StatusOr<Store> Command::OpenStore(const std::string& path,
                                         OpenMode mode) const {
  return Store::Open(path, {.mode = mode, .memory_budget = memory_budget_});
}

void Command::Report(const Json& json, const std::string& text) const {
  Print(json_ ? JsonText(json) + "\n" : text);
}

absl::Status CheckSparesStore(const std::string& path,
                              const std::string& file) {
  namespace fs = std::filesystem;
  if (file.empty()) return absl::OkStatus();
  std::error_code absent;
  for (fs::path at = fs::weakly_canonical(fs::absolute(file, absent), absent);
       at.has_relative_path(); at = at.parent_path()) {
    for (const char* part : {"db", "STORE", "LOCK"}) {
      if (fs::equivalent(at, fs::path(path) / part, absent)) {
        return Invalid("{} belongs to the store being read; name another file",
                       file);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace stowtable::cli
