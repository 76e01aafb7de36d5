// The thread that drains the kernel's events, keeps each target's probes up to date, and resumes held threads.
#pragma once

#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "base/wakeup.h"
#include "process/command.h"
#include "sources/bpf/follow/exit_checks.h"
#include "sources/bpf/follow/ptrace_users.h"
#include "sources/bpf/follow/targets.h"

namespace livebytes {

class Follower {
 public:
  Follower(Kernel& kernel, UpdateQueue& updates, const WindowAims& aims, const TraceSettings& settings,
           Duration started)
      : kernel_(kernel), updates_(updates), aims_(aims), settings_(settings), started_(started) {}
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  ~Follower() { stop(); }

  // Returns once the probes are live. `command` may be null.
  Status start(LaunchedCommand* command);
  // Takes the probes off and lets held processes go. The tables keep what they hold.
  void stop();
  // Ends the hold for good, so that the targets can run while livebytes does not. Returns false, and does nothing,
  // if their probes may not be left unwatched: on processes that it did not launch, or under a budget.
  bool prepare_to_pause();

  // Readable once no target is left.
  [[nodiscard]] int done_fd() const { return done_.fd(); }
  [[nodiscard]] std::size_t target_count() const { return target_count_; }
  [[nodiscard]] std::optional<int> command_wait_status() const;

 private:
  void run(LaunchedCommand* command, std::promise<Status> started);
  void open_whole_kernel();
  Status add_targets(Targets& targets, LaunchedCommand* command);
  // Returns false if it left off only so that the hold can end.
  bool follow(Targets& targets, int command_pid);
  void finish(Targets& targets);
  void tend_kernel_tables();
  void watch_descriptors();
  void handle_stops(Targets& targets, int command_pid);

  Kernel& kernel_;
  UpdateQueue& updates_;
  const WindowAims& aims_;
  const TraceSettings& settings_;
  const Duration started_;
  const Signals children_{SIGCHLD};
  Wakeup stop_;
  Wakeup done_;
  Wakeup end_hold_;
  Wakeup hold_ended_;
  bool launched_ = false;
  PtraceUsers ptrace_users_;
  ExitChecks exit_checks_{kernel_, updates_, settings_};
  std::atomic<std::size_t> target_count_{0};
  std::atomic<int> command_wait_status_{-1};
  std::thread thread_;
};

}  // namespace livebytes
