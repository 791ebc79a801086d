// Fails the first I/O call of an operation, then the second, and so on until
// the operation ends without meeting the fault.

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <mutex>

#include "base/status.h"
#include "recovery/format1.h"
#include "recovery/io_watch.h"
#include "recovery/specimen.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

struct Failure {
  int error = EIO;
  bool lasts = false;
  bool of_reads = false;
};

// A directory whose nth call, counted from Arm, fails.
class FaultyDisk {
 public:
  FaultyDisk(const Image& image, Failure failure, int nth)
      : start_(image), failure_(failure), left_(nth) {
    WriteImage(image, root_.path());
    watch_.emplace(root_.path());
  }

  void Arm() {
    watch_->SetGate([this](const IoCall& call) {
      if ((call.kind == IoCall::Kind::kRead) != failure_.of_reads) return 0;
      if (--left_ == 0) {
        fault_ = Describe(call);
        return failure_.error;
      }
      const bool frees_space =
          failure_.error == ENOSPC && call.kind == IoCall::Kind::kRemove;
      return left_ < 0 && failure_.lasts && !frees_space ? failure_.error : 0;
    });
  }
  void Mend() { watch_->SetGate(nullptr); }

  // Ends the watch, and makes `copy` what a power cut would leave now.
  void CutPowerInto(const TempDir& copy) {
    DiskModel disk(start_);
    for (const IoCall& call : watch_->trace()) disk.Apply(call);
    watch_.reset();
    Random unused;
    WriteImage(disk.After(Crash::kDrop, unused), copy.path());
  }

  const std::string& root() const { return root_.path(); }
  bool fails_reads() const { return failure_.of_reads; }
  // After Mend: the call that failed, or "".
  const std::string& fault() const { return fault_; }

 private:
  const Image& start_;
  TempDir root_;
  Failure failure_;
  int left_;
  std::string fault_;
  std::optional<IoWatch> watch_;
};

// Checks what an attempt left in a directory, once the disk is well again.
using Verdict = std::function<absl::Status(const std::string& root)>;
using Attempt = std::function<absl::StatusOr<Verdict>(FaultyDisk&)>;

// Returns whether the fault was met.
absl::StatusOr<bool> TryOnce(const Image& image, const Attempt& attempt,
                             Failure failure, int nth, bool cut_power) {
  FaultyDisk disk(image, failure, nth);
  const absl::StatusOr<Verdict> verdict = attempt(disk);
  disk.Mend();
  const std::string place =
      fmt::format("call {}, {}, errno {}{}", nth, disk.fault(), failure.error,
                  failure.lasts ? " from then on" : "");
  RETURN_IF_ERROR(At(place, verdict.status()));
  const TempDir copy;
  disk.CutPowerInto(copy);
  RETURN_IF_ERROR(At(place, (*verdict)(disk.root())));
  if (cut_power) {
    RETURN_IF_ERROR(At(place + ", then a power cut", (*verdict)(copy.path())));
  }
  return !disk.fault().empty();
}

// The long mode fails each call in all four ways, and the quick mode in one of
// them by turns. It also fails only one call in each stride.
void FailEveryCall(const Image& image, const Attempt& attempt,
                   int read_stride = 8, int write_stride = 1) {
  constexpr std::array<Failure, 4> kFailures = {
      {{EIO, false}, {ENOSPC, true}, {EIO, true}, {ENOSPC, false}}};
  const auto turn = static_cast<int>(Seed() % 4);
  int faults = 0;
  int mistakes = 0;
  const auto goes_on = [&](Failure failure, int nth, bool cut_power) {
    const auto met = TryOnce(image, attempt, failure, nth, cut_power);
    EXPECT_OK(met);
    return met.ok() ? *met : ++mistakes < 5;
  };
  for (int way = 0; way < Scale(1, 4); ++way) {
    for (int nth = Scale(1 + turn % write_stride, 1);
         goes_on(kFailures[(nth + way + turn) % 4], nth, (nth + way) % 3 == 0);
         nth += Scale(write_stride, 1)) {
      ++faults;
    }
  }
  EXPECT_GT(faults, 0);
  for (int nth = Scale(1 + turn % read_stride, 1);
       goes_on({.of_reads = true}, nth, false); nth += Scale(read_stride, 1)) {
    ++faults;
  }
  fmt::print("count: {} I/O faults\n", faults);
}

// A failing disk must not be mistaken for damage, absence or a caller's slip.
absl::Status CheckBlamesTheDisk(const absl::Status& status) {
  if (status.ok() || absl::IsUnknown(status) || absl::IsUnavailable(status) ||
      absl::IsResourceExhausted(status) || absl::IsFailedPrecondition(status)) {
    return absl::OkStatus();
  }
  return Error(Code::kInternal, "the wrong error: {}", status.ToString());
}

// What may be on disk after a call that turns each of `states` by `change`.
std::vector<Model> Outcomes(const std::vector<Model>& states,
                            const absl::Status& status,
                            const std::function<void(Model&)>& change) {
  std::vector<Model> outcomes;
  for (Model state : states) {
    if (!status.ok()) outcomes.push_back(state);
    change(state);
    if (status.ok() || absl::IsUnknown(status)) outcomes.push_back(state);
  }
  return outcomes;
}

absl::Status CheckInspected(const std::string& root,
                            const std::vector<Model>& allowed,
                            OpenMode mode = OpenMode::kMustExist) {
  ASSIGN_OR_RETURN(const Model found, Inspect(root, mode));
  return CheckAmong(found, allowed);
}

// Runs `before` on a sound disk, then `step`, a write, reads and Close.
absl::StatusOr<Verdict> AttemptStep(FaultyDisk& disk, const Step& before,
                                    const Step& step) {
  Service service(disk.root(), kPlain, 1);
  RETURN_IF_ERROR(service.Open());
  RETURN_IF_ERROR(before.run(service));
  ASSIGN_OR_RETURN(const AnyTable counts,
                   service.store().OpenTable(OptionsOf("counts")));
  disk.Arm();
  const absl::Status status = step.run(service);
  const Rows probe = {{kKeySpace, 1}};
  const absl::Status write =
      counts.Insert(KeysOf("counts", probe), ValuesOf("counts", probe));
  RETURN_IF_ERROR(CheckBlamesTheDisk(status));
  RETURN_IF_ERROR(CheckBlamesTheDisk(write));
  if (absl::IsUnknown(status) && !absl::IsFailedPrecondition(write)) {
    return Error(Code::kInternal, "writes went on: {}", write.ToString());
  }
  const std::vector<Model> allowed = Outcomes(
      Outcomes({before.after}, status,
               [&](Model& model) { model = step.after; }),
      write, [](Model& model) { model.tables["counts"][kKeySpace] = 1; });

  // Reads go on, and show only what was acknowledged.
  const absl::StatusOr<Tables> read = ReadTables(service.store());
  if (!disk.fails_reads() || !absl::IsUnavailable(read.status())) {
    RETURN_IF_ERROR(At("reading", CheckSame(read, allowed.front().tables)));
  }
  const absl::Status closed = service.Close();
  if (absl::IsUnknown(status) && closed.ok()) {
    return absl::InternalError("Close hid the failure");
  }
  return [=](const std::string& root) -> absl::Status {
    RETURN_IF_ERROR(At(status.ToString(), CheckInspected(root, allowed)));
    const std::string file = root + "/" + step.snapshot;
    if (step.snapshot.empty() ||
        !(status.ok() || std::filesystem::exists(file))) {
      return absl::OkStatus();
    }
    return CheckSame(ReadTables(View::Open(file)), step.after.tables);
  };
}

class FailingStep : public testing::TestWithParam<Action> {};

TEST_P(FailingStep, IsWholeOrAbsentAndTheStoreReopens) {
  Workload workload = TheSpecimen().workload;
  const Step before = workload.Make(
      GetParam() == Action::kRename ? Action::kCopy : Action::kCommit, "");
  const Step step = workload.Make(
      GetParam(), GetParam() == Action::kCreate ? "extra" : "weights");
  FailEveryCall(
      TheSpecimen().closed,
      [&](FaultyDisk& disk) { return AttemptStep(disk, before, step); },
      /*read_stride=*/GetParam() == Action::kReplace ? 1 : 8,
      /*write_stride=*/GetParam() == Action::kFold ? 3 : 1);
}

INSTANTIATE_TEST_SUITE_P(Fault, FailingStep,
                         testing::Values(Action::kCommit, Action::kAssignIds,
                                         Action::kCreate, Action::kDrop,
                                         Action::kFold, Action::kReplace,
                                         Action::kMerge, Action::kSnapshot,
                                         Action::kDelta, Action::kRestore,
                                         Action::kCopy, Action::kRename,
                                         Action::kAlter),
                         [](const auto& info) { return Describe(info.param); });

Attempt AttemptOpening(const Model& expected) {
  return [expected](FaultyDisk& disk) -> absl::StatusOr<Verdict> {
    disk.Arm();
    RETURN_IF_ERROR(CheckBlamesTheDisk(Service(disk.root(), kPlain, 1).Open()));
    return [=](const std::string& root) {
      return CheckInspected(root, {expected}, OpenMode::kCreateIfMissing);
    };
  };
}

TEST(Fault, CreatingAStoreCanBeTriedAgain) {
  FailEveryCall({}, AttemptOpening({}));
}

TEST(Fault, OpeningAKilledStoreLosesNothing) {
  FailEveryCall(TheSpecimen().killed, AttemptOpening(TheSpecimen().model()));
}

TEST(Fault, RestoringANewStoreLeavesAllOfItOrNone) {
  FailEveryCall(TheSpecimen().chain,
                [](FaultyDisk& disk) -> absl::StatusOr<Verdict> {
                  disk.Arm();
                  const absl::Status status = RestoreSpecimen(disk.root());
                  RETURN_IF_ERROR(CheckBlamesTheDisk(status));
                  return [status](const std::string& root) {
                    return CheckRestoredOrAbsent(root, status.ok());
                  };
                });
}

TEST(Fault, MigratingFromFormat1CanBeTriedAgain) {
  FailEveryCall(
      Format1Image(),
      [](FaultyDisk& disk) -> absl::StatusOr<Verdict> {
        disk.Arm();
        RETURN_IF_ERROR(CheckBlamesTheDisk(Migrate(disk.root())));
        return CheckMigrating;
      },
      /*read_stride=*/64, /*write_stride=*/7);
}

// The damage, garbage after the last write, costs no rows. So neither may a
// second fault that strikes while it is being repaired.
TEST(Fault, RecoveringCanBeTriedAgain) {
  Image image = TheSpecimen().closed;
  *image[PathsWith(image, ".log").back()] += kGarbageRecord;
  FailEveryCall(image, [](FaultyDisk& disk) -> absl::StatusOr<Verdict> {
    disk.Arm();
    const absl::Status status = Store::Recover(StoreIn(disk.root())).status();
    RETURN_IF_ERROR(CheckBlamesTheDisk(status));
    return [status](const std::string& root) -> absl::Status {
      if (!status.ok()) {
        RETURN_IF_ERROR(At("again", Store::Recover(StoreIn(root)).status()));
      }
      return CheckInspected(root, {TheSpecimen().model()});
    };
  });
}

}  // namespace
}  // namespace stowtable::test
