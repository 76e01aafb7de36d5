// The set of traced processes, kept up to date from the kernel's events.
#pragma once

#include <unordered_map>

#include "process/selector.h"
#include "sources/bpf/follow/target.h"

namespace livebytes {

class Targets {
 public:
  explicit Targets(TargetContext& context);

  // Adds these processes, those that the selector matches, and their descendants. Fails only for the former.
  Status add_running(const std::vector<int>& pids);
  // Catches what the kernel's events do not tell, such as a process made directly in a cgroup.
  void look_for_new();
  Status add_launched(int pid, bool held);

  // Handles every event so far, and brings each process's probes up to date.
  void settle();
  void drop_unused_binaries() { context_.binaries.drop_unused(); }
  // Measures every process, and ends those whose exit the kernel did not report.
  void measure();
  void freeze();

  // Whether this signal is one that the probes sent to hold the thread.
  bool take_hold_signal(int tid, int signal);
  void end_hold(int pid) {
    if (const auto found = by_pid_.find(pid); found != by_pid_.end()) found->second->end_hold();
  }
  void end_all_holds() {
    for (const auto& [pid, target] : by_pid_) target->end_hold();
  }
  // For a held thread.
  void before_thread_exit(int tid);

  [[nodiscard]] std::size_t size() const { return by_pid_.size(); }
  [[nodiscard]] const Target* find(int pid) const { return with_pid(pid); }

 private:
  ProcessId new_process_id() { return ProcessId{++last_process_id_}; }
  void add(Target::Origin origin);
  // Does nothing for a process that is traced already.
  Status add_running(int pid);
  void add_if_running(const std::vector<int>& pids);
  void note_missed(int pid, const Error& error);
  Expenses expenses_of_running(int pid);
  void finish(Target& target, const Exit& exit, Moment when);
  void remove(const Target& target);
  void refresh_stale(Duration now);
  [[nodiscard]] Target* with_pid(int pid) const;
  [[nodiscard]] Target* in_slot(std::uint32_t slot) const;
  void handle(Bytes event);
  void handle_site(Bytes event);
  void handle_code(Bytes event);
  template <typename Event>
  void pass_on(Bytes bytes);
  void handle_start(const lb_process_event& event);
  void handle_change(const lb_process_event& event);

  TargetContext& context_;
  const Selector& selector_;
  std::uint32_t last_process_id_ = 0;
  bool started_ = false;
  // Stands in as the parent of the processes that a selector finds later, which would otherwise each need a loan.
  std::optional<WindowPolicy> newcomers_;
  Duration measured_at_ = monotonic_now();
  std::set<int> missed_pids_;  // so that each is counted once
  std::map<int, std::string> candidates_;
  std::unordered_map<int, std::unique_ptr<Target>> by_pid_;
  std::unordered_map<std::uint32_t, Target*> by_slot_;
  std::vector<std::uint32_t> stale_slots_;
  Duration next_code_poll_{};
  std::unordered_map<int, int> hold_signals_;  // by tid
};

}  // namespace livebytes
