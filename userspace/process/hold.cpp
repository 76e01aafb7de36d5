#include "process/hold.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <thread>

namespace livebytes {
namespace {
int ptrace_event(const Stop& stop) { return stop.wait_status >> 16; }
}  // namespace

// That is a moment after the thread can be joined.
void run_on_own_thread(const std::function<void()>& work) {
  int tid = 0;
  std::thread([&] {
    tid = gettid();
    work();
  }).join();
  while (tgkill(getpid(), tid, 0) == 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

Status begin_holding(int pid) {
  constexpr long kStops =
      PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
  if (ptrace(PTRACE_SEIZE, pid, nullptr, kStops) == 0) return {};
  return Error::from_errno(errno, "hold the command with ptrace")
      .with_hint("--no-hold runs it without, and misses its first allocations");
}

bool Stop::ended() const { return !WIFSTOPPED(wait_status); }
bool Stop::about_to_exit() const { return !ended() && ptrace_event(*this) == PTRACE_EVENT_EXIT; }
bool Stop::is_killed() const {
  unsigned long status = 0;
  return ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &status) != 0 || WIFSIGNALED(status);
}
bool Stop::after_exec() const { return !ended() && ptrace_event(*this) == PTRACE_EVENT_EXEC; }
int Stop::signal() const { return !ended() && ptrace_event(*this) == 0 ? WSTOPSIG(wait_status) : 0; }

std::optional<Stop> next_stop() {
  Stop stop;
  stop.tid = waitpid(-1, &stop.wait_status, __WALL | WNOHANG);
  return stop.tid > 0 ? std::optional(stop) : std::nullopt;
}

void resume(const Stop& stop, bool drop_signal) {
  // A thread stopped by job control must stay stopped until SIGCONT.
  if (ptrace_event(stop) == PTRACE_EVENT_STOP && WSTOPSIG(stop.wait_status) != SIGTRAP) {
    ptrace(PTRACE_LISTEN, stop.tid, nullptr, nullptr);
  } else {
    ptrace(PTRACE_CONT, stop.tid, nullptr, static_cast<long>(drop_signal ? 0 : stop.signal()));
  }
}

void let_go(const Stop& stop, bool drop_signal) {
  ptrace(PTRACE_DETACH, stop.tid, nullptr, static_cast<long>(drop_signal ? 0 : stop.signal()));
}

}  // namespace livebytes
