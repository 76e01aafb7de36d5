// What a census and the probes can tell each other.
#pragma once

#include "census/live_census.h"
#include "inference/births.h"

namespace livebytes {

class TracedBlocks {
 public:
  virtual ~TracedBlocks() = default;

  // Empty if the process has no exact table. It may be called on any thread.
  virtual BlockLister lister_for(ProcessId process) = 0;
  // The rows of its heap view get their reach from this, from the next snapshot on.
  virtual void note_reach(ProcessId process, std::shared_ptr<const BlockReach> reach) = 0;

  // Waits a moment for the stacks that the probes have just met, which they send without haste.
  virtual void wait_for_stacks() = 0;
  // Empty while its probes are off. It has only the blocks that have been made by now.
  virtual BirthLister live_births_of(ProcessId process) = 0;
  // Of the windows that have closed since the last call.
  virtual std::vector<WindowBirths> take_births(ProcessId process) = 0;
  // These processes, and no others, get frequent windows.
  virtual void aim_windows(std::map<ProcessId, Sought> sought) = 0;

  // Whether its python table is open, and fed by births alone. It then takes its live figures from a census.
  virtual bool needs_live_objects(ProcessId process) = 0;
  // Empty unless it does.
  virtual BirthLister live_objects_of(ProcessId process) = 0;
  virtual void note_live_objects(ProcessId process, std::shared_ptr<const LiveObjects> objects) = 0;
};

}  // namespace livebytes
