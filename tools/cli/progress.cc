#include "progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "absl/time/clock.h"

namespace stowtable::cli {
namespace {

constexpr absl::Duration kRedrawInterval = absl::Milliseconds(100);
constexpr int kBarCells = 20;

std::atomic<int> pending_signal = 0;

void CatchStopSignals() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) { pending_signal = signal; };
  // No SA_RESTART: a wait for input has to end.
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction old = {};
    sigaction(signal, nullptr, &old);
    // What nohup and the like have us ignore stays ignored.
    if (old.sa_handler == SIG_IGN) continue;
    sigaction(signal, &action, nullptr);
    // A parent may have left it blocked.
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  }
}

bool CanRedrawOnStderr() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 &&
         (term == nullptr || std::string_view(term) != "dumb");
}

int TerminalColumns() {
  winsize size = {};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

std::string AmountText(Unit unit, double amount) {
  if (unit == Unit::kBytes) return SizeText(static_cast<uint64_t>(amount));
  if (amount >= 1e6) return fmt::format("{:.1f}M rows", amount / 1e6);
  if (amount >= 1e3) return fmt::format("{:.1f}k rows", amount / 1e3);
  return fmt::format("{:.0f} rows", amount);
}

}  // namespace

ProgressBar::ProgressBar(bool visible)
    : visible_(visible && CanRedrawOnStderr()),
      interrupts_([](Holding) { return pending_signal == 0; }) {
  CatchStopSignals();
}

Progress ProgressBar::Stage(const char* verb, Unit unit) {
  return [this, verb, unit](int64_t done, int64_t total) {
    if (visible_) Draw(verb, unit, done, total);
    return pending_signal == 0;
  };
}

void ProgressBar::Erase() {
  if (verb_ != nullptr) std::fputs("\r\033[K", stderr);
  verb_ = nullptr;
}

void ProgressBar::Draw(const char* verb, Unit unit, int64_t done,
                       int64_t total) {
  const absl::Time now = absl::Now();
  // Work in several passes counts from 0 again.
  if (verb != verb_ || done < done_) {
    stage_began_ = now;
  } else if (now - drawn_ < kRedrawInterval) {
    return;
  }
  verb_ = verb;
  done_ = done;
  drawn_ = now;
  const std::string line = ProgressLine(verb, unit, done, total,
                                        now - stage_began_, TerminalColumns());
  std::fprintf(stderr, "\r%s\033[K", line.c_str());
}

std::string ProgressLine(std::string_view verb, Unit unit, int64_t done,
                         int64_t total, absl::Duration elapsed, int columns) {
  const auto amount = static_cast<double>(done);
  const double seconds = absl::ToDoubleSeconds(elapsed);
  const double share =
      total > 0 ? std::min(amount / static_cast<double>(total), 1.0) : 0;

  std::string figures = total > 0 ? fmt::format("{:3.0f}%  ", share * 100) : "";
  figures += AmountText(unit, amount);
  if (seconds > 0 && done > 0) {
    figures += fmt::format("  {}/s", AmountText(unit, amount / seconds));
  }
  if (seconds > 0 && share > 0) {
    const double left = std::max(std::ceil(seconds / share - seconds), 1.0);
    figures += "  " + absl::FormatDuration(absl::Seconds(left)) + " left";
  }

  // A line that wrapped could not be drawn over. The bar gives way first.
  const int room = columns - static_cast<int>(verb.size() + figures.size()) - 5;
  const int cells = std::min(room, kBarCells);
  std::string bar;
  if (total > 0 && cells > 0) {
    const std::string filled(static_cast<size_t>(share * cells), '#');
    bar = fmt::format("[{:.<{}}] ", filled, cells);
  }
  return fmt::format("{} {}{}", verb, bar, figures).substr(0, columns - 1);
}

std::string SizeText(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; size >= 1024; size /= 1024) ++prefix;
  return fmt::format("{:.1f} {}iB", size, *prefix);
}

void RaisePendingSignal() {
  if (pending_signal == 0) return;
  std::signal(pending_signal, SIG_DFL);
  std::raise(pending_signal);
}

}  // namespace stowtable::cli
