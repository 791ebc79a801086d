#include "recovery/salvage.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "base/meter.h"
#include "recovery/directory.h"
#include "storage/journal.h"
#include "storage/table_view.h"

namespace stowtable::internal {
namespace {

struct History {
  StoredTablePtr table;
  SalvagedTable& result;
  // From the seal on; empty if there is none.
  std::vector<RecordHeader> kept = {};
};

// Damage is a finding here, and any other error a failure.
Status NoteDamage(const Status& status, SalvagedTable& result) {
  if (!absl::IsDataLoss(status)) return status;
  result.damage = Message(status);
  return OkStatus();
}

// Opens as strictly as the damage allows. `log_damage` is set if writes at the
// end of the WAL may have been passed over.
StatusOr<OpenDatabase> OpenDamaged(const std::string& path,
                                   std::string& log_damage) {
  using Mode = DatabaseOptions::Mode;
  const auto open = [&path](Mode mode) {
    return OpenDatabase::Open({.path = path, .mode = mode, .budgeted = true});
  };
  auto strict = open(Mode::kRead);
  if (!absl::IsDataLoss(strict.status())) return strict;
  auto up_to_damage = open(Mode::kReadUpToDamage);
  if (!absl::IsDataLoss(up_to_damage.status())) {
    log_damage = fmt::format("the last writes may be missing: {}",
                             Message(strict.status()));
    return up_to_damage;
  }
  return open(Mode::kReadPastDamage);
}

Status ReadHistory(History& history, std::set<uint64_t>& broken_commits) {
  const StoredTable& table = *history.table;
  SalvagedTable& result = history.result;
  result.counter = table.initial.counter;
  result.generation = table.initial.position.generation;
  const StatusOr<Seal> seal = SealOf(table);
  if (!seal.ok()) return NoteDamage(seal.status(), result);
  history.kept.push_back({seal->state});
  RETURN_IF_ERROR(
      NoteDamage(ReadJournal(table, {}, seal->state.position, kWholeJournal,
                             [&history](const Record& record) {
                               history.kept.push_back(record.header);
                               return OkStatus();
                             }),
                 result));
  const TableState& last = history.kept.back().state;
  result.counter = last.counter;
  for (const RecordHeader& lost :
       SurvivingHeaders(table, last.position.number)) {
    result.counter = std::max(result.counter, lost.state.counter);
    if (lost.commit != 0) broken_commits.insert(lost.commit);
  }
  return OkStatus();
}

// A record beyond a gap cannot be kept, so neither can the rest of its commit,
// nor what follows that in the other tables.
void KeepCommitsWhole(std::vector<History>& histories,
                      std::set<uint64_t>& broken_commits) {
  for (bool cut = !broken_commits.empty(); std::exchange(cut, false);) {
    for (auto& [table, result, kept] : histories) {
      const auto first = std::find_if(
          kept.begin(), kept.end(), [&](const RecordHeader& header) {
            return broken_commits.contains(header.commit);
          });
      if (first == kept.end()) continue;
      result.damage = fmt::format(
          "write {} was part of a commit that another table has lost",
          first->state.position.number);
      for (auto header = first; header != kept.end(); ++header) {
        if (header->commit != 0) broken_commits.insert(header->commit);
      }
      kept.erase(first, kept.end());
      cut = true;
    }
  }
}

Status ProveRows(const History& history, Meter& meter) {
  ASSIGN_OR_RETURN(auto source,
                   ViewTable(history.table, history.kept.back().state));
  RETURN_IF_ERROR(ReadAll(*source, meter));
  history.result.source = std::move(source);
  return OkStatus();
}

}  // namespace

StatusOr<Salvage> SalvageDatabase(const std::string& path,
                                  const Progress& progress) {
  std::string log_damage;
  ASSIGN_OR_RETURN(const OpenDatabase opened, OpenDamaged(path, log_damage));
  Salvage salvage{opened.catalog.store_id(), opened.catalog.version(), {}};
  std::vector<History> histories;
  std::set<uint64_t> broken_commits;
  for (const StoredTablePtr& table : opened.tables) {
    histories.push_back({table, salvage.tables[table->options.name()]});
    histories.back().result.damage = log_damage;
    RETURN_IF_ERROR(ReadHistory(histories.back(), broken_commits));
  }
  KeepCommitsWhole(histories, broken_commits);
  Meter meter(progress, 0);
  for (const History& history : histories) {
    if (history.kept.empty()) continue;
    RETURN_IF_ERROR(NoteDamage(ProveRows(history, meter), history.result));
  }
  return salvage;
}

}  // namespace stowtable::internal
