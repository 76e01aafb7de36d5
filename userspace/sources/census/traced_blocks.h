// What a census and a trace's table of blocks can tell each other.
#pragma once

#include "census/live_census.h"

namespace livebytes {

class TracedBlocks {
 public:
  virtual ~TracedBlocks() = default;

  // Empty if the process has no exact table. It may be called on any thread.
  virtual BlockLister lister_for(ProcessId process) = 0;
  // The rows of its heap view get their reach from this, from the next snapshot on.
  virtual void note_reach(ProcessId process, std::shared_ptr<const BlockReach> reach) = 0;
};

}  // namespace livebytes
