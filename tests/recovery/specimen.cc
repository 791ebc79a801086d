#include "recovery/specimen.h"

#include <algorithm>

#include "base/status.h"
#include "recovery/io_watch.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

absl::StatusOr<Specimen> MakeSpecimen() {
  Specimen specimen{.workload = Workload(/*seed=*/7, {})};
  const TempDir root;
  const IoWatch watch(root.path());
  Service service(root.path(), kPlain);
  RETURN_IF_ERROR(service.Start());
  // Reopening moves the log into SST and blob files.
  const std::vector<std::pair<Action, std::string>> plan = {
      {Action::kCreate, "weights"}, {Action::kCreate, "words"},
      {Action::kCreate, "counts"},  {Action::kCreate, "ids"},
      {Action::kCommit, ""},        {Action::kAssignIds, ""},
      {Action::kSnapshot, ""},      {Action::kCommit, ""},
      {Action::kFold, ""},          {Action::kDelta, ""},
      {Action::kInsert, "weights"}, {Action::kCommit, ""},
      {Action::kReopen, ""},        {Action::kAssignIds, ""},
      {Action::kCommit, ""},        {Action::kInsert, "counts"}};
  for (const auto& [action, table] : plan) {
    const Step step = specimen.workload.Make(action, table);
    RETURN_IF_ERROR(step.run(service));
    specimen.past.push_back(step.after);
    if (action == Action::kSnapshot) specimen.snapshot = step;
    if (action == Action::kDelta) specimen.delta = step;
  }

  // From the trace, since the directory may change while it is being read.
  DiskModel disk;
  for (const IoCall& call : watch.trace()) disk.Apply(call);
  Random unused;
  specimen.killed = disk.After(Crash::kKill, unused);
  RETURN_IF_ERROR(service.Close());
  specimen.closed = ReadImage(root.path());
  specimen.closed["store/snapshots"];
  for (const Step* step : {&specimen.snapshot, &specimen.delta}) {
    specimen.closed["store/snapshots/" + step->snapshot] =
        specimen.chain[step->snapshot] = specimen.closed.at(step->snapshot);
  }
  return specimen;
}

bool IsAsReported(const RecoveredTable& table, const Tables& found) {
  using Source = RecoveredTable::Source;
  const Specimen& specimen = TheSpecimen();
  const std::string& name = table.name.shared_name;
  if (table.source == Source::kLost) return !found.contains(name);
  if (!found.contains(name) || table.rows != std::ssize(found.at(name))) {
    return false;
  }
  const auto matches = [&](const Model& model) {
    return model.tables.contains(name) &&
           model.tables.at(name) == found.at(name);
  };
  if (table.source == Source::kIntact) return matches(specimen.model());
  if (table.source == Source::kSalvaged) {
    return std::any_of(specimen.past.begin(), specimen.past.end(), matches);
  }
  return matches(table.snapshot.ends_with(specimen.delta.snapshot)
                     ? specimen.delta.after
                     : specimen.snapshot.after);
}

}  // namespace

const Specimen& TheSpecimen() {
  static const Specimen specimen = Must(MakeSpecimen());
  return specimen;
}

std::vector<std::string> PathsWith(const Image& image, std::string_view part) {
  std::vector<std::string> paths;
  for (const auto& [path, bytes] : image) {
    if (bytes && path.find(part) != path.npos) paths.push_back(path);
  }
  return paths;
}

absl::StatusOr<RecoveryReport> RecoverSpecimen(const std::string& root,
                                               const RecoverOptions& options) {
  absl::StatusOr<RecoveryReport> report =
      Store::Recover(StoreIn(root), options);
  RETURN_IF_ERROR(At("Recover", report.status()));
  const absl::StatusOr<Model> found = Inspect(root);
  RETURN_IF_ERROR(At("after Recover", found.status()));
  if (!report->needed) {
    RETURN_IF_ERROR(At("Recover saw no damage",
                       CheckAmong(*found, {&TheSpecimen().model(), 1})));
    return report;
  }
  size_t kept = 0;
  for (const RecoveredTable& table : report->tables) {
    if (!IsAsReported(table, found->tables)) {
      return Error(Code::kInternal, "{} is not as reported (source {}): {}",
                   table.name.shared_name, static_cast<int>(table.source),
                   report->damage);
    }
    kept += table.source == RecoveredTable::Source::kLost ? 0 : 1;
  }
  if (kept != found->tables.size()) {
    return absl::InternalError("the report leaves out a table");
  }
  return report;
}

absl::Status RestoreSpecimen(const std::string& root) {
  return Store::RestoreNew(root + "/" + TheSpecimen().delta.snapshot,
                           StoreIn(root));
}

absl::Status CheckRestoredOrAbsent(const std::string& root, bool finished) {
  absl::StatusOr<Model> found = Inspect(root);
  if (!finished && absl::IsNotFound(found.status())) {
    RETURN_IF_ERROR(At("again", RestoreSpecimen(root)));
    found = Inspect(root);
  }
  RETURN_IF_ERROR(found.status());
  return CheckAmong(*found, {&TheSpecimen().delta.after, 1});
}

absl::Status CheckRefused(const std::string& root) {
  const Image before = ReadImage(root);
  const StoreOptions options = Timeless(OpenMode::kCreateIfMissing);
  return CheckRefusal(Store::Open(StoreIn(root), options).status(), before,
                      root);
}

absl::Status CheckRefusal(const absl::Status& status, const Image& before,
                          const std::string& root) {
  if (!IsError(status, Code::kDataLoss, "stowtable recover")) {
    return Error(Code::kInternal, "Open gave {}", status.ToString());
  }
  if (const std::string changes = Changes(before, ReadImage(root));
      !changes.empty()) {
    return Error(Code::kInternal, "a refused Open changed {}", changes);
  }
  return absl::OkStatus();
}

}  // namespace stowtable::test
