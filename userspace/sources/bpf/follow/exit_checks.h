// Takes a census of each held process as it exits, to tell which of its blocks nothing points to.
#pragma once

#include <list>

#include "census/background_census.h"
#include "process/hold.h"
#include "sources/bpf/follow/targets.h"

namespace livebytes {

// Empty unless the table is exact. It may be called on any thread.
BlockLister list_blocks_of(Kernel& kernel, TableId table, const TraceSettings& settings);

// Only the thread that holds the targets may use it. It never makes that thread wait.
class ExitChecks {
 public:
  ExitChecks(Kernel& kernel, UpdateQueue& updates, const TraceSettings& settings)
      : kernel_(kernel), updates_(updates), settings_(settings) {}

  // For a thread that is about to exit. Returns whether it is to wait, until `advance` resumes it.
  bool keep_stopped(const Stop& stop, const Targets& targets);
  void advance();
  // As the hold ends, which resumes the threads.
  void abandon();

  // Readable when a census is done; or -1.
  [[nodiscard]] int fd() const { return census_ ? census_->done_fd() : -1; }

 private:
  struct Exiting {
    int pid = 0;
    ProcessId id{};
    BlockLister list_blocks;
    Duration since{};
    std::vector<Stop> stops;
  };

  // Returns false if there is to be no census.
  bool begin(const Exiting& exiting, std::vector<ThreadState> threads);
  void release_first();

  Kernel& kernel_;
  UpdateQueue& updates_;
  const TraceSettings& settings_;
  std::list<Exiting> exiting_;
  std::unique_ptr<BackgroundCensus> census_;  // of the first
};

}  // namespace livebytes
