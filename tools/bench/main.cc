// The benchmark's command line. docs/performance.md describes the method.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "bench/bench.h"
#include "bench/groups/groups.h"
#include "bench/probes.h"
#include "bench/report.h"

namespace stowtable::bench {
namespace {

struct Group {
  const char* name;
  void (*run)(const Bench&);
};

// The last empties the page cache of the stocks, which the others want warm.
constexpr Group kGroups[] = {
    {"find", RunFind},         {"widths", RunWidths},
    {"keys", RunKeys},         {"int32", RunInt32},
    {"threads", RunThreads},   {"write", RunWrite},
    {"mixed", RunMixed},       {"scale", RunScale},
    {"stalls", RunStalls},     {"single", RunSingle},
    {"growth", RunGrowth},     {"memory", RunMemory},
    {"shrink", RunShrink},     {"longkeys", RunLongKeys},
    {"tables", RunTables},     {"budget", RunBudget},
    {"disk", RunDisk},         {"snapshot", RunSnapshot},
    {"restore", RunRestore},   {"reader", RunReader},
    {"liveview", RunLiveView}, {"feed", RunFeed},
    {"outsize", RunOutsize},
};

struct Arguments {
  Settings settings;
  std::vector<std::string> only;
  std::string folder = std::filesystem::temp_directory_path();
  std::string json;
  bool merge = false;
};

void DeclareArguments(CLI::App& app, Arguments& args) {
  std::vector<std::string> names;
  for (const Group& group : kGroups) names.emplace_back(group.name);
  app.add_option("--only", args.only, "Run only these groups")
      ->delimiter(',')
      ->check(CLI::IsMember(names));
  // The growth group goes to ten times this, and row numbers have 31 bits.
  CLI::Option* rows =
      app.add_option("--rows", args.settings.rows,
                     "Rows in the standard table; all else scales with it")
          ->check(CLI::Range(10'000, 200'000'000))
          ->capture_default_str();
  app.add_flag_callback(
         "--quick", [&] { args.settings.rows = kStandardRows / 10; },
         "A tenth of the standard size")
      ->excludes(rows);
  app.add_option("--rounds", args.settings.rounds,
                 "Rounds of snapshots, scans and other slow measures")
      ->check(CLI::Range(1, 100))
      ->capture_default_str();
  app.add_option("--long-rounds", args.settings.long_rounds,
                 "Rounds of writes in bulk, which take minutes")
      ->check(CLI::Range(1, 100))
      ->capture_default_str();
  app.add_flag_callback(
      "--no-peers", [&] { args.settings.peers = false; },
      "Run stowtable alone in the groups write, restore and outsize");
  app.add_option("--dir", args.folder, "Work on the disk of this folder")
      ->check(CLI::ExistingDirectory)
      ->capture_default_str();
  CLI::Option* json =
      app.add_option("--json", args.json, "Also write the results here");
  app.add_flag("--merge", args.merge,
               "Keep the file's results for the groups that are not run")
      ->needs(json);
}

// A missed target is a result. Only an error or a wrong answer is a failure.
bool RunGroups(const Arguments& args) {
  const Bench bench(args.settings, args.folder);
  const std::string report =
      args.json.empty() ? bench.folder() + "/report.json" : args.json;
  const Facts facts = DescribeMachine(bench.folder());
  StartReport(report, facts, args.merge);
  for (const auto& [name, value] : facts) fmt::print("{}: {}\n", name, value);

  bool ok = true;
  for (const Group& group : kGroups) {
    if (!args.only.empty() &&
        std::count(args.only.begin(), args.only.end(), group.name) == 0) {
      continue;
    }
    fmt::print("\n== {}, {} rows\n", group.name, args.settings.rows);
    try {
      bench.ClearLog();
      const double seconds = SecondsFor([&] { group.run(bench); });
      AddToReport(report,
                  {group.name, args.settings.rows, seconds, bench.log()});
      fmt::print("({:.0f} s)\n", seconds);
    } catch (const std::exception& error) {
      fmt::print(stderr, "stowtable_bench: {}: {}\n", group.name, error.what());
      ok = false;
    }
  }
  fmt::print("\n");
  PrintSummary(report);
  return ok;
}

}  // namespace
}  // namespace stowtable::bench

int main(int argc, char** argv) try {
  CLI::App app("Measures stowtable against its peers.", "stowtable_bench");
  stowtable::bench::Arguments args;
  stowtable::bench::DeclareArguments(app, args);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return stowtable::bench::RunGroups(args) ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "stowtable_bench: {}\n", error.what());
  return 1;
}
