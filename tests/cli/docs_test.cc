#include <fnmatch.h>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/shell.h"

namespace stowtable::test {
namespace {

struct Example {
  std::string command;
  std::string output;
};

std::vector<std::string> LinesOf(const std::string& text) {
  return absl::StrSplit(text, '\n');
}

// In a console block, "$ " starts a command and a backslash continues it. The
// other lines are its output, in which * stands for anything.
std::vector<Example> ExamplesOn(const std::string& page) {
  std::vector<Example> examples;
  bool in_block = false;
  for (const std::string& line : LinesOf(ReadFile(SourcePath(page)))) {
    if (line.starts_with("```")) {
      in_block = line == "```console";
    } else if (in_block && line.starts_with("$ ")) {
      examples.push_back({line.substr(2), ""});
    } else if (in_block) {
      Example& last = examples.at(examples.size() - 1);
      if (last.command.ends_with('\\')) {
        last.command += "\n" + line;
      } else {
        last.output += line + "\n";
      }
    }
  }
  return examples;
}

class CliDocs : public ShellTest {
 protected:
  void RunExamplesOn(const std::string& page) const {
    const std::vector<Example> examples = ExamplesOn(page);
    ASSERT_FALSE(examples.empty());
    for (const auto& [command, expected] : examples) {
      const Exit exit = Sh("exec 2>&1\n" + command);
      const std::string pattern = absl::StrReplaceAll(
          expected, {{"\\", "\\\\"}, {"[", "\\["}, {"?", "\\?"}});
      EXPECT_EQ(fnmatch(pattern.c_str(), exit.out.c_str(), 0), 0)
          << "$ " << command << "\n"
          << exit.out << "The page has:\n"
          << expected;
    }
  }
};

TEST_F(CliDocs, CommandExamplesRun) { RunExamplesOn("docs/command.md"); }

TEST_F(CliDocs, FileFormatExamplesRun) {
  RunExamplesOn("docs/file-formats.md");
}

// So the examples in --help are run too.
TEST_F(CliDocs, ThePageHasEveryExampleAndFlagOfHelp) {
  const std::string page = ReadFile(SourcePath("docs/command.md"));
  const std::vector<std::string> commands =
      LinesOf(Out("stowtable --help | awk '/^  [a-z]+  / { print $1 }'"));
  ASSERT_GE(commands.size(), 13U);
  // The last is empty, for the overview.
  for (const std::string& command : commands) {
    int examples = 0;
    for (const std::string& line :
         LinesOf(Out("stowtable " + command + " --help"))) {
      std::string wanted;
      if (line.starts_with("  stowtable ")) {
        wanted = "$" + line.substr(1) + "\n";
        ++examples;
      } else if (line.starts_with("  --")) {
        wanted = line.substr(2, line.find(' ', 2) - 2);
      }
      EXPECT_NE(page.find(wanted), std::string::npos) << wanted;
    }
    EXPECT_GT(examples, 0) << command;
  }
}

}  // namespace
}  // namespace stowtable::test
