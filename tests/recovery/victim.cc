#include "recovery/victim.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <iostream>
#include <vector>

#include "base/status.h"
#include "recovery/io_watch.h"
#include "recovery/workload.h"

namespace stowtable::test {
namespace {

// One byte on standard output for each call that has returned OK. If the test
// is gone, SIGPIPE ends the victim.
absl::Status Acknowledge() {
  if (::write(STDOUT_FILENO, "", 1) == 1) return absl::OkStatus();
  return ErrnoError(errno, "write", "the pipe");
}

absl::Status LiveUntilKilled(const Victim& victim) {
  IoWatch watch(victim.root);
  watch.SetGate([left = victim.io_call](const IoCall& call) mutable {
    if (call.kind != IoCall::Kind::kRead && --left == 0) ::raise(SIGKILL);
    return 0;
  });
  if (victim.recovers) {
    RETURN_IF_ERROR(Store::Recover(StoreIn(victim.root)).status());
    RETURN_IF_ERROR(Acknowledge());
    ::raise(SIGKILL);
  }
  Service service(victim.root, victim.variant, victim.number);
  RETURN_IF_ERROR(service.Start());
  RETURN_IF_ERROR(Acknowledge());
  ASSIGN_OR_RETURN(Model start, ReadModel(service.store()));
  for (Workload workload(victim.seed, std::move(start));;) {
    const Step step = workload.Next();
    RETURN_IF_ERROR(At(Describe(step.action), step.run(service)));
    RETURN_IF_ERROR(Acknowledge());
  }
}

absl::StatusOr<pid_t> Spawn(const Victim& victim, int output) {
  std::vector<std::string> words = {"/proc/self/exe",
                                    std::string(kVictimFlag),
                                    victim.root,
                                    std::to_string(victim.variant),
                                    std::to_string(victim.number),
                                    std::to_string(victim.seed),
                                    std::to_string(victim.io_call),
                                    victim.recovers ? "1" : "0"};
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  pid_t pid = 0;
  const int error =
      ::posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return ErrnoError(error, "run", words[0]);
  return pid;
}

}  // namespace

absl::StatusOr<int> RunAndKill(const Victim& victim) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return ErrnoError(errno, "open", "a pipe");
  }
  ASSIGN_OR_RETURN(const pid_t pid, Spawn(victim, ends[1]));
  ::close(ends[1]);
  int acknowledged = 0;
  for (char byte = 0; TEMP_FAILURE_RETRY(::read(ends[0], &byte, 1)) == 1;) {
    if (++acknowledged == victim.steps && victim.io_call == 0) {
      ::usleep(victim.micros);
      ::kill(pid, SIGKILL);
    }
  }
  ::close(ends[0]);
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0));
  if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) {
    return Error(Code::kInternal, "the victim ended by itself: {:#x}", status);
  }
  return acknowledged;
}

int VictimMain(char** arguments) {
  std::cerr << LiveUntilKilled(
                   {.root = arguments[0],
                    .variant = static_cast<unsigned>(std::stoi(arguments[1])),
                    .number = std::stoi(arguments[2]),
                    .seed = std::stoull(arguments[3]),
                    .io_call = std::stoi(arguments[4]),
                    .recovers = std::stoi(arguments[5]) == 1})
            << "\n";
  return 1;
}

}  // namespace stowtable::test
