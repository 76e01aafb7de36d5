#include "base/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/files.h"
#include "base/text.h"
#include "base/wakeup.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostKeptOutput = 8192;

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

// Returns a descriptor of the child, since the hold may reap it and its pid be used again.
Result<UniqueFd> spawn(const Subprocess& subprocess, int output) {
  const std::vector<std::string>& words = subprocess.words;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int failure =
      posix_spawn(&pid, words[0].c_str(), &actions, &attributes, pointers_to(words).data(),
                  subprocess.environment.empty() ? environ : pointers_to(subprocess.environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return Error::from_errno(failure, "run " + words[0]);
  const UniqueFd score(open(("/proc/" + std::to_string(pid) + "/oom_score_adj").c_str(), O_WRONLY | O_CLOEXEC));
  static_cast<void>(write_all(score.get(), "1000"));
  return UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}

}  // namespace

Result<SubprocessEnd> run_subprocess(const Subprocess& subprocess) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return Error::from_errno(errno, "make a pipe");
  const UniqueFd reader(ends[0]);
  const UniqueFd child = LB_TRY(spawn(subprocess, UniqueFd(ends[1]).get()));
  const Duration deadline = monotonic_now() + subprocess.time_limit;
  std::string output;
  std::array<char, 1024> piece{};
  // It can close its output a moment before it exits.
  for (int awaited = reader.get(); awaited >= 0 && !is_readable(subprocess.stop_fd) && monotonic_now() < deadline;) {
    wait_readable({awaited, subprocess.stop_fd}, deadline);
    if (!is_readable(awaited)) continue;
    if (awaited == child.get()) break;
    const ssize_t count = TEMP_FAILURE_RETRY(read(awaited, piece.data(), piece.size()));
    if (count <= 0) awaited = child.get();
    output.append(piece.data(), std::max<ssize_t>(count, 0));
    output.erase(0, output.size() - std::min(output.size(), kMostKeptOutput));
  }
  siginfo_t ending{};
  if (child && syscall(SYS_pidfd_send_signal, child.get(), SIGKILL, nullptr, 0) == 0)
    TEMP_FAILURE_RETRY(waitid(P_PIDFD, child.get(), &ending, WEXITED));
  const std::string_view lines = trim(output);
  SubprocessEnd end{std::string(lines.substr(lines.rfind('\n') + 1))};
  if (ending.si_code == CLD_EXITED) end.exit_code = ending.si_status;
  end.timed_out = !end.exit_code && monotonic_now() >= deadline;
  return end;
}

}  // namespace livebytes
