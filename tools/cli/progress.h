// Following long work on a terminal, and stopping it with Ctrl-C.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "base/interrupt.h"
#include "stowtable/types.h"

namespace stowtable::cli {

enum class Unit { kRows, kBytes };

// A line on standard error, if that is a terminal. Once there has been one,
// SIGINT, SIGTERM and SIGHUP cancel the work, so that it can clean up. The same
// signal again ends the process at once. It must be a local variable.
class ProgressBar {
 public:
  explicit ProgressBar(bool visible = true);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Erase(); }

  // The callback for one stage of the work. It must not outlive the bar.
  Progress Stage(const char* verb, Unit unit = Unit::kRows);
  // To be called before printing anything.
  void Erase();

 private:
  void Draw(const char* verb, Unit unit, int64_t done, int64_t total);

  const bool visible_;
  const char* verb_ = nullptr;  // of the stage on show, if any
  int64_t done_ = 0;
  absl::Time stage_began_;
  absl::Time drawn_;
  // For the work between the stages.
  const InterruptScope interrupts_;
};

// The bar's text, in fewer than `columns` characters. `total` may be 0.
std::string ProgressLine(std::string_view verb, Unit unit, int64_t done,
                         int64_t total, absl::Duration elapsed, int columns);

// "512 B", "1.5 MiB".
std::string SizeText(uint64_t bytes);

// If a signal has cancelled the work, dies of it, so that a shell loop around
// the command stops too.
void RaisePendingSignal();

}  // namespace stowtable::cli
