#include "process/pause.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <cerrno>
#include <set>
#include <thread>

#include "base/files.h"
#include "process/hold.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

constexpr Duration kLongestWaitForStops = std::chrono::seconds(2);

// Returns whether it has stopped or ended. A signal that comes first is passed on.
bool has_come_to_rest(int tid) {
  siginfo_t info{};
  // A signal whose stop has been taken would be lost if livebytes died before passing it on.
  if (waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return true;
  if (info.si_pid == 0) return !still_runs(tid);
  if (info.si_code != CLD_TRAPPED || info.si_status >> 8 == PTRACE_EVENT_STOP) return true;
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  ptrace(PTRACE_CONT, tid, nullptr, static_cast<long>(info.si_status));
  return false;
}

Status stop_threads(int pid) {
  const Duration deadline = monotonic_now() + kLongestWaitForStops;
  std::set<int> seen;
  // A thread may start another before it stops.
  for (std::size_t before = SIZE_MAX; before != seen.size();) {
    before = seen.size();
    std::vector<int> running;
    for (const int tid : numbered_entries(proc_path(pid, "task"))) {
      if (!seen.insert(tid).second) continue;
      if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) == 0) {
        ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
        running.push_back(tid);
        continue;
      }
      const int code = errno;
      if (still_runs(tid)) {
        return Error::from_errno(code, "pause it")
            .with_hint("that needs CAP_SYS_PTRACE, and no debugger on the process; or leave out --pause");
      }
    }
    while (std::erase_if(running, has_come_to_rest), !running.empty()) {
      if (monotonic_now() > deadline)
        return Error("thread " + std::to_string(running.front()) + " does not stop").with_hint("leave out --pause");
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
  return {};
}

}  // namespace

Status while_paused(int pid, const std::function<void(const std::vector<ThreadState>&)>& work) {
  Status stopped;
  run_on_own_thread([&] {
    if (stopped = stop_threads(pid); !stopped) return;
    std::vector<ThreadState> threads = read_threads(pid);
    for (ThreadState& thread : threads) read_stopped_registers(thread);
    work(threads);
  });
  return stopped;
}

}  // namespace livebytes
