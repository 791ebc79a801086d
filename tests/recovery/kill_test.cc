// Real SIGKILLs, many on one store.

#include <fmt/format.h>

#include <filesystem>

#include "recovery/history.h"
#include "recovery/victim.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

// Works out what the victim did. Positions count its acknowledgements.
void AppendCallsOf(const Victim& victim, int acknowledged, History& history) {
  const Model start = Service::AfterStart(history.back().step.after);
  history.push_back({{.after = start}, 0, 1});
  Workload workload(victim.seed, start);
  for (size_t i = 1; i <= static_cast<size_t>(acknowledged); ++i) {
    history.push_back({workload.Next(), i, i + 1});
  }
}

// Makes the calls that took effect the past of the next victim.
void Settle(const Model& found, const std::string& root, History& history) {
  if (history.back().step.after != found) history.pop_back();
  for (Call& call : history) call = {{.after = std::move(call.step.after)}};
  for (const auto& entry : std::filesystem::directory_iterator(root)) {
    if (entry.is_regular_file()) std::filesystem::remove(entry);
  }
}

class Kill : public testing::TestWithParam<unsigned> {};

TEST_P(Kill, LosesNoAcknowledgedCall) {
  Random random(Seed() * kVariants + GetParam());
  const TempDir root;
  History history = {{}};
  int kills = 0;
  int calls = 0;
  int while_opening = 0;
  for (; kills < Scale(25, 300); ++kills) {
    SCOPED_TRACE(fmt::format("kill {}", kills));
    // Dying at an I/O call reaches into Open; a timer falls anywhere.
    const Victim victim{
        .root = root.path(),
        .variant = GetParam(),
        .number = kills,
        .seed = random(),
        .io_call = random() % 2 ? 1 + static_cast<int>(random() % 400) : 0,
        .steps = 1 + static_cast<int>(random() % 30),
        .micros = static_cast<int>(random() % 3000)};
    const int acknowledged = Must(RunAndKill(victim));
    AppendCallsOf(victim, acknowledged, history);
    // A copy is checked, so the next victim meets the store as this one left
    // it.
    const Aftermath aftermath = Must(CheckAftermath(
        ReadImage(root.path()), history, acknowledged, Crash::kKill));
    Settle(aftermath.model, root.path(), history);
    calls += acknowledged;
    while_opening += acknowledged == 0 ? 1 : 0;
  }
  EXPECT_GT(calls, kills);
  fmt::print("count: {} kills, {} while opening, {} calls\n", kills,
             while_opening, calls);
}

INSTANTIATE_TEST_SUITE_P(
    Variants, Kill,
    testing::Values(kPlain, kUnsynced, kTinyJournal | kAutoSnapshots,
                    kUnsynced | kTinyJournal | kFeed, kTinyBudget,
                    kUnsynced | kTinyBudget | kAutoSnapshots,
                    kUnsynced | kAutoSnapshots, kVariants - 1),
    VariantName);

}  // namespace
}  // namespace stowtable::test
