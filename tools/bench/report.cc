#include "bench/report.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "base/file.h"
#include "bench/must.h"

namespace stowtable::bench {
namespace {

using Json = nlohmann::ordered_json;

Json ReadJson(const std::string& path) {
  return Json::parse(std::ifstream(path));
}

void WriteJson(const std::string& path, const Json& json) {
  PendingFile file = Must(PendingFile::Create(path));
  Must(file.file().Write(json.dump(1) + "\n"));
  Must(file.Publish());
}

void AppendLine(const std::string& log, const Json& json) {
  std::ofstream out(log, std::ios::app);
  Require((out << json << '\n').flush().good(), "cannot log a result");
}

Json VerdictJson(const Verdict& verdict) {
  Json json = {{"label", verdict.label},
               {"value", verdict.value},
               {"is_ratio", verdict.is_ratio}};
  if (verdict.target.kind != Target::Kind::kNone) {
    const bool at_least = verdict.target.kind == Target::Kind::kAtLeast;
    json[at_least ? "at_least" : "at_most"] = verdict.target.bound;
    json["met"] = verdict.Met();
  }
  return json;
}

}  // namespace

void LogFigure(const std::string& log, const Figure& figure) {
  Json json = {{"title", figure.title},
               {"unit", figure.unit},
               {"series", Json::array()},
               {"verdicts", Json::array()}};
  for (const Series& series : figure.series) {
    json["series"].push_back({{"name", series.name},
                              {"median", series.Median()},
                              {"samples", series.samples}});
  }
  for (const Verdict& verdict : figure.verdicts) {
    json["verdicts"].push_back(VerdictJson(verdict));
  }
  AppendLine(log, json);
}

void LogSkip(const std::string& log, const std::string& reason) {
  AppendLine(log, reason);
}

void StartReport(const std::string& path, const Facts& facts, bool merge) {
  Json machine;
  for (const auto& [name, value] : facts) machine[name] = value;
  if (merge && std::filesystem::exists(path)) {
    Require(ReadJson(path).at("machine") == machine,
            "cannot merge into a report from another machine or build");
    return;
  }
  WriteJson(path, {{"machine", machine}, {"groups", Json::object()}});
}

void AddToReport(const std::string& path, const GroupRun& run) {
  Json figures = Json::array();
  Json skipped = Json::array();
  std::ifstream log(run.log);
  for (std::string line; std::getline(log, line);) {
    const Json entry = Json::parse(line);
    (entry.is_string() ? skipped : figures).push_back(entry);
  }
  Json report = ReadJson(path);
  report["groups"][run.name] = {
      {"rows", run.rows},
      {"time", absl::FormatTime("%FT%TZ", absl::Now(), absl::UTCTimeZone())},
      {"seconds", run.seconds},
      {"skipped", skipped},
      {"figures", figures}};
  WriteJson(path, report);
}

void PrintSummary(const std::string& path) {
  const Json report = ReadJson(path);
  int targets = 0;
  int met = 0;
  for (const Json& group : report.at("groups")) {
    for (const Json& reason : group.value("skipped", Json::array())) {
      fmt::print("SKIPPED: {}\n", reason.get<std::string>());
    }
    for (const Json& figure : group.at("figures")) {
      for (const Json& verdict : figure.at("verdicts")) {
        if (!verdict.contains("met")) continue;
        ++targets;
        if (verdict.at("met").get<bool>()) {
          ++met;
          continue;
        }
        fmt::print("NOT MET: {}: {} is {:.3g}\n",
                   figure.at("title").get<std::string>(),
                   verdict.at("label").get<std::string>(),
                   verdict.at("value").get<double>());
      }
    }
  }
  fmt::print("{} of {} targets met\n", met, targets);
}

}  // namespace stowtable::bench
