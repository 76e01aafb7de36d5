// Opens and closes the tables of one process's views.
#pragma once

#include "aggregate/updates.h"
#include "kernel/kernel.h"

namespace livebytes {

class ViewTables {
 public:
  ViewTables(Kernel& kernel, UpdateQueue& updates, ProcessId process, std::uint32_t slot)
      : kernel_(kernel), updates_(updates), process_(process), shared_(kernel.processes[slot]) {}

  // With no view, opens the table that holds the stacks of findings.
  Status open(std::optional<View> view, std::uint32_t sample_bytes);
  // Gives pymalloc's arenas a stack of their own in the resident view.
  void add_arena_site();
  // Ends a window: the tables keep what they hold now, and are no longer shown as live.
  void close(const ViewSet& views, Duration opened);
  // Makes every table keep what it holds now.
  void freeze();

 private:
  Kernel& kernel_;
  UpdateQueue& updates_;
  ProcessId process_;
  lb_process& shared_;
};

}  // namespace livebytes
