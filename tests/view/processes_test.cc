// Views and followers of a writer in another process, which is killed.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "storage/rocks/database_options.h"
#include "support/surroundings.h"
#include "view/ledger.h"

namespace stowtable {
namespace {

// Writes a Ledger until it is killed, and then starts again. The restarts are
// forked from a child that is made before the test has any thread.
class RestartingWriter {
 public:
  explicit RestartingWriter(const std::string& path)
      : shared_(new (::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Shared),
        keeper_(::fork()) {
    while (keeper_ == 0) {
      const pid_t writer = ::fork();
      if (writer == 0) WriteForEver(path);
      int status = 0;
      ::waitpid(writer, &status, 0);
      if (!WIFSIGNALED(status) || shared_->is_over)
        ::_exit(WIFSIGNALED(status) ? 0 : 1);
    }
  }
  RestartingWriter(const RestartingWriter&) = delete;
  ~RestartingWriter() {
    const bool is_running = WaitUntilRunning();
    shared_->is_over = true;
    if (is_running) Kill();
    int status = 0;
    ::waitpid(keeper_, &status, 0);
    EXPECT_EQ(status, 0) << "a writer has failed";
  }

  int64_t acknowledged() const { return shared_->step; }
  bool WaitUntilRunning() const {
    return Eventually([this] { return shared_->writer != 0; });
  }
  void Kill() const {
    if (const pid_t writer = shared_->writer.exchange(0))
      ::kill(writer, SIGKILL);
  }

 private:
  struct Shared {
    std::atomic<int64_t> step = 0;
    std::atomic<pid_t> writer = 0;
    std::atomic<bool> is_over = false;
  };

  [[noreturn]] void WriteForEver(const std::string& path) const {
    manifest_history_bytes = 16 << 10;
    const auto store =
        Store::Open(path, {.durability = Durability::kProcessCrash,
                           .max_journal_bytes = 4 * kTinyJournal,
                           .feed_interval = absl::Milliseconds(5)});
    if (!store.ok()) ::_exit(1);
    Ledger ledger(*store);
    for (bool is_first = true; ledger.Write().ok(); is_first = false) {
      shared_->step = ledger.step();
      if (is_first) shared_->writer = ::getpid();
      absl::SleepFor(absl::Microseconds(100));
    }
    ::_exit(1);
  }

  Shared* const shared_;
  const pid_t keeper_;
};

class OtherProcess : public testing::Test {
 protected:
  const test::TempDir dir_;
  const std::string path_ = dir_ / "store";
  const RestartingWriter writer_{path_};
};

TEST_F(OtherProcess, ViewsAndAFollowerOutlastItsKills) {
  ASSERT_TRUE(writer_.WaitUntilRunning());
  const auto followed =
      Must(Must(View::Follow(path_)).GetTable<int64_t, int64_t>({"", "a"}));
  std::mt19937_64 random(test::Seed());
  std::vector<std::pair<View, int64_t>> held;
  int64_t followed_step = 0;
  for (int open = 0; open < test::Steps(400); ++open) {
    if (random() % 20 == 0) writer_.Kill();
    const int64_t acknowledged = writer_.acknowledged();
    const View view = Must(View::Open(path_));
    // A view that is held is first read much later.
    if (open % 60 == 0) {
      held.emplace_back(view, acknowledged);
      continue;
    }
    ASSERT_GE(Ledger::StepOf(view), acknowledged);
    const int64_t before =
        std::exchange(followed_step, Ledger::StepOf(followed));
    ASSERT_GE(followed_step, before);
  }
  const int64_t last = writer_.acknowledged();
  EXPECT_TRUE(Eventually([&] { return Ledger::StepOf(followed) >= last; }));
  for (const auto& [view, acknowledged] : held) {
    EXPECT_GE(Ledger::StepOf(view), acknowledged);
    EXPECT_OK(view.Verify());
  }
}

TEST_F(OtherProcess, ReadPermissionIsEnoughAndAFollowerSurvivesFork) {
  ASSERT_TRUE(writer_.WaitUntilRunning());
  using std::filesystem::perms;
  std::filesystem::permissions(
      dir_.path(), perms::owner_all | perms::others_read | perms::others_exec);
  const auto followed =
      Must(Must(View::Follow(path_)).GetTable<int64_t, int64_t>({"", "a"}));
  EXPECT_TRUE(test::PassesUnprivileged([&] {
    const int64_t step = Ledger::StepOf(Must(View::Open(path_)));
    EXPECT_GT(step, 0);
    EXPECT_TRUE(Eventually([&] { return Ledger::StepOf(followed) > step; }));
  }));
}

}  // namespace
}  // namespace stowtable
