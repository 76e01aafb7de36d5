// The census of a process that runs, or that is paused for it.
#pragma once

#include "census/census.h"

namespace livebytes {

// Fills in the registers of a running process's threads, where it can.
using RegisterReader = std::function<void(int pid, std::vector<ThreadState>& threads)>;

struct LiveCensusOptions : CensusOptions {
  bool pauses = false;
  RegisterReader read_registers;  // may be empty, as may the next
  BlockLister list_blocks;
};

Result<Census> take_live_census(int pid, const LiveCensusOptions& options, CensusProgress& progress);
// For a process whose threads are all stopped.
Result<Census> take_census_of_stopped(const std::vector<ThreadState>& threads, const LiveCensusOptions& options,
                                      CensusProgress& progress);

// Looks a few more times over a second, as a program that works in batches soon uses its free memory again.
bool stays_free(int pid, std::uint64_t free_bytes, ReadingProgress& progress);

}  // namespace livebytes
