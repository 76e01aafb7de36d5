// What tracing has cost a process and may still cost it. This outlasts an exec, and passes to its parent as it ends.
#pragma once

#include "sources/bpf/follow/cost_meter.h"
#include "sources/bpf/follow/window_policy.h"

namespace livebytes {

struct Expenses {
  Moment start;                         // of its present program, or of tracing
  std::optional<WindowPolicy> windows;  // unset without a budget
  Slowdown slowdown;
  int heir = 0;  // the pid of its nearest ancestor that is traced and runs, or 0
  bool has_had_children = false;
  // A fork copies the parent's breakpoints, whose hits cost the child as much and are not counted. They stay until the
  // child execs or has probes of its own, or the parent's come off.
  Duration strays_until{};
  int strays_from = 0;  // the pid of the ancestor whose they are
  // Set for a child with no credit, until it is traced. Most such children end sooner than that would pay.
  std::optional<Duration> put_off_until;

  [[nodiscard]] bool is_probing() const { return !windows || windows->probing_since(); }
};

}  // namespace livebytes
