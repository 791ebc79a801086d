#include "bench/figure.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>

namespace stowtable::bench {

double Series::Median() const {
  std::vector<double> sorted = samples;
  std::sort(sorted.begin(), sorted.end());
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

double Series::Min() const {
  return *std::min_element(samples.begin(), samples.end());
}

double Series::Max() const {
  return *std::max_element(samples.begin(), samples.end());
}

bool Verdict::Met() const {
  return target.kind == Target::Kind::kAtLeast ? value >= target.bound
                                               : value <= target.bound;
}

Figure& Figure::Add(std::string_view name, double sample) {
  auto it = std::find_if(series.begin(), series.end(),
                         [&](const Series& s) { return s.name == name; });
  if (it == series.end()) it = series.insert(it, {std::string(name), {}});
  it->samples.push_back(sample);
  return *this;
}

const Series& Figure::Of(std::string_view name) const {
  for (const Series& s : series) {
    if (s.name == name) return s;
  }
  throw std::logic_error(fmt::format("{} has no series {}", title, name));
}

std::string_view Figure::Higher(std::string_view a, std::string_view b) const {
  return Of(a).Median() >= Of(b).Median() ? a : b;
}

Figure& Figure::Compare(std::string_view name, std::string_view to,
                        Target target) {
  verdicts.push_back({fmt::format("{} / {}", name, to),
                      Of(name).Median() / Of(to).Median(), true, target});
  return *this;
}

Figure& Figure::Limit(std::string_view name, Target target) {
  const Series& s = Of(name);
  verdicts.push_back({s.samples.size() > 1 ? s.name + ", worst" : s.name,
                      target.kind == Target::Kind::kAtLeast ? s.Min() : s.Max(),
                      false, target});
  return *this;
}

void Figure::Print() const {
  fmt::print("{} ({})\n", title, unit);
  for (const Series& s : series) {
    fmt::print("    {:<54} {:>9.4g}", s.name, s.Median());
    if (s.samples.size() > 1) {
      fmt::print("   {:.4g} to {:.4g}", s.Min(), s.Max());
    }
    fmt::print("\n");
  }
  for (const Verdict& v : verdicts) {
    fmt::print("  = {:<54} {:>9.3g}{}", v.label, v.value,
               v.is_ratio ? "x" : " ");
    if (v.target.kind != Target::Kind::kNone) {
      fmt::print("  at {} {:.4g}: {}",
                 v.target.kind == Target::Kind::kAtLeast ? "least" : "most",
                 v.target.bound, v.Met() ? "met" : "NOT MET");
    }
    fmt::print("\n");
  }
  std::fflush(stdout);
}

}  // namespace stowtable::bench
