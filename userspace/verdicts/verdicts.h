// Draws conclusions from how a trace's figures have changed.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

// The verdicts that `history` supports, those on processes first. Its last point must be the snapshot, whose RSS
// accounts must have been worked out. `only` limits the processes that are judged.
std::vector<Finding> draw_verdicts(const History& history, const Snapshot& snapshot, const HiddenRows& is_hidden = {},
                                   const std::function<bool(const Process&)>& only = {});

// Judges each snapshot of a live trace. What it says of a process as it ends stands, though the history thins out.
class Judge {
 public:
  // Adds the verdicts, and explains OOM kills.
  void judge(const History& history, Snapshot& snapshot);

 private:
  struct LastWord {
    std::vector<Finding> verdicts;
    std::optional<Finding> oom_kill;
  };

  void explain_kill(const History& history, const Snapshot& snapshot, Finding& kill);

  LineNames line_names_;
  std::map<ProcessId, LastWord> ended_;
  // Of the snapshot before: an OOM kill empties its cgroup.
  std::vector<Cgroup> last_cgroups_;
  std::vector<Finding> last_cgroup_verdicts_;
};

}  // namespace livebytes
