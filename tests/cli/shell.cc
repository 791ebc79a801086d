#include "cli/shell.h"

#include <fcntl.h>
#include <pty.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "absl/time/clock.h"

namespace stowtable::test {
namespace {

// Appends whatever can be read without waiting.
void Drain(int fd, std::string& text) {
  char buffer[1 << 16];
  for (ssize_t size; (size = read(fd, buffer, sizeof buffer)) > 0;) {
    text.append(buffer, size);
  }
}

// Returns our end of a pipe or terminal, and sets `theirs` to the other.
int OpenOutput(bool terminal, int& theirs) {
  int ends[2];
  if (terminal ? openpty(&ends[0], &ends[1], nullptr, nullptr, nullptr) != 0
               : pipe(ends) != 0) {
    throw std::runtime_error("cannot open a pipe or terminal");
  }
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  theirs = ends[1];
  return ends[0];
}

}  // namespace

Process::Process(const std::string& folder, const std::string& script,
                 Errors errors) {
  int input[2];
  if (pipe2(input, O_CLOEXEC) != 0) throw std::runtime_error("no pipe");
  in_ = input[1];
  int theirs[3] = {input[0]};
  out_ = OpenOutput(false, theirs[1]);
  err_ = OpenOutput(errors == Errors::kToTerminal, theirs[2]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  for (int fd = 0; fd < 3; ++fd) {
    posix_spawn_file_actions_adddup2(&actions, theirs[fd], fd);
  }
  // A test run in the background would otherwise hand down an ignored SIGINT.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  const std::string text =
      "export TERM=xterm PATH='" STOWTABLE_BIN_DIR "':$PATH\n" + script;
  const char* argv[] = {"bash", "-eo", "pipefail", "-c", text.c_str(), nullptr};
  const int error = posix_spawnp(&pid_, argv[0], &actions, &attributes,
                                 const_cast<char**>(argv), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  for (const int fd : theirs) close(fd);
  if (error != 0) throw std::runtime_error("cannot start bash");
}

Process::~Process() {
  if (pid_ > 0) {
    Signal(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  for (const int fd : {in_, out_, err_}) close(fd);
}

void Process::Feed(std::string_view input) const {
  ASSERT_EQ(write(in_, input.data(), input.size()), std::ssize(input));
}

void Process::Signal(int signal) const {
  if (pid_ > 0) kill(pid_, signal);
}

void Process::Await(const std::function<bool()>& done) {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  for (;; absl::SleepFor(absl::Milliseconds(2))) {
    int status = 0;
    if (pid_ > 0 && waitpid(pid_, &status, WNOHANG) == pid_) {
      pid_ = -1;
      exit_.status =
          WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    }
    Drain(out_, exit_.out);
    Drain(err_, exit_.err);
    if (done()) return;
    if (pid_ < 0 || absl::Now() > deadline) {
      throw std::runtime_error("waited in vain, after: " + exit_.out +
                               exit_.err);
    }
  }
}

void Process::AwaitOutput(std::string_view text) {
  Await([&] { return exit_.out.find(text) != std::string::npos; });
}

void Process::AwaitErrors(std::string_view text) {
  Await([&] { return exit_.err.find(text) != std::string::npos; });
}

Exit Process::AwaitExit() {
  Await([this] { return pid_ < 0; });
  return exit_;
}

Exit Process::Finish() {
  close(std::exchange(in_, -1));
  return AwaitExit();
}

Exit ShellTest::Sh(const std::string& script) const {
  return Process(folder_.path(), script).Finish();
}

std::string ShellTest::Out(const std::string& script) const {
  Exit exit = Sh(script);
  if (exit.status != 0 || !exit.err.empty()) {
    throw std::runtime_error(script + "\nexited with " +
                             std::to_string(exit.status) + ": " + exit.out +
                             exit.err);
  }
  return std::move(exit.out);
}

Json ShellTest::JsonOut(const std::string& script) const {
  return Json::parse(Out(script + " --json"));
}

testing::AssertionResult ShellTest::Fails(const std::string& script,
                                          std::string_view text,
                                          int status) const {
  const Exit exit = Sh(script);
  if (exit.status == status) return Has(exit.err, text);
  return testing::AssertionFailure()
         << "exited with " << exit.status << ": " << exit.out << exit.err;
}

void ShellTest::Write(std::string_view name, std::string_view bytes) const {
  WriteFile(folder_ / name, bytes);
}

void ShellTest::MakeWords() const {
  Out("printf 'harbour 1 2\\nferry 3 4\\n' |"
      "stowtable import data words - --format glove");
}

testing::AssertionResult Has(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
}

}  // namespace stowtable::test
