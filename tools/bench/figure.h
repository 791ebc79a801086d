// What was measured, and how it stands against its targets.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stowtable::bench {

struct Target {
  enum class Kind { kNone, kAtLeast, kAtMost };
  Kind kind = Kind::kNone;
  double bound = 0;
};
inline Target AtLeast(double bound) { return {Target::Kind::kAtLeast, bound}; }
inline Target AtMost(double bound) { return {Target::Kind::kAtMost, bound}; }

// One contender's samples, one from each round.
struct Series {
  std::string name;
  std::vector<double> samples;

  double Median() const;
  double Min() const;
  double Max() const;
};

// A number drawn from the series: a ratio, or a value in the figure's unit.
struct Verdict {
  std::string label;
  double value = 0;
  bool is_ratio = false;
  Target target;

  bool Met() const;
};

struct Figure {
  std::string title;
  std::string unit;
  std::vector<Series> series = {};
  std::vector<Verdict> verdicts = {};

  Figure& Add(std::string_view name, double sample);
  const Series& Of(std::string_view name) const;
  // Of two series, the name of that with the higher median.
  std::string_view Higher(std::string_view a, std::string_view b) const;

  // The ratio of two medians.
  Figure& Compare(std::string_view name, std::string_view to,
                  Target target = {});
  // Holds the worst of a series' samples to a target.
  Figure& Limit(std::string_view name, Target target);

  void Print() const;
};

}  // namespace stowtable::bench
