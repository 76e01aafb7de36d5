// The census: every block of a heap, by type, holder and reach. docs/census.md has the method.
#pragma once

#include "census/allocators.h"
#include "census/block_lookup.h"
#include "census/trail.h"
#include "model/snapshot.h"
#include "process/threads.h"

namespace livebytes {

// What is known of a process besides its memory. Only `threads` is needed.
struct CensusSubject {
  const ProcessImage& image;
  std::function<std::vector<ThreadState>()> threads;
  // Empty if it stands still: paused, held at its exit, or a core.
  std::function<std::optional<Duration>()> cpu_time;
  std::function<std::vector<std::uint64_t>()> epoll_data;
  BlockLister list_blocks;
  std::optional<int> crashed_thread;
  bool crashed_in_allocator = false;
  std::optional<Warning> gap;  // set if some of its memory is missing
};

struct CensusOptions {
  std::optional<std::uint64_t> most_bytes;  // of livebytes's own memory; if unset, half of what is left
  bool wants_names = true;                  // of types and holders
  bool wants_reach_by_address = false;
  // What the last census of the process left, and this one will. It may be null.
  CensusTrail* trail = nullptr;
  bool is_one_pass = false;  // so blocks are called lost only once several such censuses agree
  // By the monotonic clock. It begins no further pass that would end later, even if it then cannot tell what is lost.
  Duration deadline = Duration::max();
  // Called at the end, on the census's thread, and may add rows. It may be empty.
  std::function<void(std::vector<Stack>& rows, BlockLookup& blocks)> examine;
};

struct CensusProgress : ReadingProgress {
  enum class Step : std::uint8_t { kFinding, kReading, kMarking };

  std::atomic<int> pass{0};
  std::atomic<Step> step{};  // `bytes` counts from its start
};

struct Census {
  std::optional<AllocatorAccount> allocator;
  std::uint64_t pool_bytes = 0;  // in use, also where malloc is not read
  std::vector<Stack> rows;
  std::shared_ptr<const BlockReach> reach;  // null unless it was asked for, and every block was judged
  std::vector<Finding> findings;            // of damage
  std::vector<Warning> warnings;
  bool lacks_an_allocator = false;
  bool stood_still = false;
  int passes = 0;
  Duration read_at{};  // the start of its last pass, by the monotonic clock
  Duration took{}, cpu_time{};
};

// Fails if the process cannot be read or goes meanwhile, or if it is cancelled.
Result<Census> take_census(const CensusSubject& subject, const CensusOptions& options, CensusProgress& progress);

}  // namespace livebytes
