// All that the user decides of a trace. It does not change once the trace has started.
#pragma once

#include "process/selector.h"
#include "sources/bpf/plan/probe_plan.h"

namespace livebytes {

struct TraceSettings {
  std::vector<int> pids;
  Selector selector;
  bool hold = true;  // a launched command waits for its probes

  bool whole_kernel = false;  // the kernel view has no target

  PlanOptions plan;  // has the views
  std::uint64_t max_size = UINT64_MAX;
  Duration older{};                           // count only blocks at least this old
  bool tells_every_loss = false;              // as a held process ends, any unreachable block is a finding
  std::optional<std::uint64_t> census_bytes;  // the memory that a census may take

  std::size_t listed_blocks = 0;  // of each stack
  bool logs_calls = false;
  bool keeps_peaks = false;  // of each exact table of blocks, for a recording

  double cpu_share = 0.05;  // of a core, for the tracer with its censuses
  bool infers = false;      // the inferred view is on, so windows tell of their blocks

  std::uint32_t sample_bytes = 0;
  std::optional<double> max_overhead;  // as a share of each process's CPU time

  std::optional<Duration> keep_ended;  // unset keeps ended processes for good
  bool measure_ages = true;
  Duration measure_every = std::chrono::seconds(1);

  std::uint32_t max_blocks = 64 << 20;
  std::uint32_t max_stacks = 384 << 10;
  std::vector<std::string> disabled_features;
  std::vector<std::string> debuginfod_urls;
};

}  // namespace livebytes
