// The set of traced processes, kept up to date from the kernel's events.
#pragma once

#include <unordered_map>

#include "tracing/target.h"

namespace livebytes {

class Targets {
 public:
  explicit Targets(TargetContext& context) : context_(context) {}

  // Does nothing for a process that is traced already.
  Status add_running(int pid);
  Status add_launched(int pid, bool held);

  // Handles every event so far, and brings each process's probes up to date.
  void settle();
  void drop_unused_binaries() { context_.binaries.drop_unused(); }
  // Measures every process, and ends those whose exit the kernel did not report.
  void measure();
  void freeze();

  // Whether this signal is one that the probes sent to hold the thread.
  bool take_hold_signal(int tid, int signal);
  // For a held thread.
  void before_thread_exit(int tid);

  [[nodiscard]] std::size_t size() const { return by_pid_.size(); }
  [[nodiscard]] const Target* find(int pid) const;

 private:
  void add(Target::Origin origin);
  void remove(const Target& target);
  [[nodiscard]] Target* in_slot(std::uint32_t slot) const;
  void handle(Bytes event);
  void handle_site(Bytes event);
  void handle_start(const lb_process_event& event);
  void handle_change(const lb_process_event& event);

  TargetContext& context_;
  std::unordered_map<int, std::unique_ptr<Target>> by_pid_;
  std::unordered_map<std::uint32_t, Target*> by_slot_;
  std::vector<std::uint32_t> stale_slots_;
  std::unordered_map<int, int> hold_signals_;  // by tid
};

}  // namespace livebytes
