// Everything that the tracer keeps in the kernel.
#pragma once

#include "kernel/block_table.h"
#include "kernel/code_store.h"
#include "kernel/event_buffer.h"
#include "kernel/probe_cost.h"
#include "kernel/process_table.h"
#include "kernel/site_table.h"

namespace livebytes {

struct Kernel {
  static Result<std::unique_ptr<Kernel>> load(const KernelOptions& options);
  Kernel(std::unique_ptr<Programs> loaded, const KernelOptions& options);

  std::unique_ptr<Programs> programs;
  Uprobes uprobes;
  EventBuffer events;
  ProcessTable processes;
  CodeStore code;
  SiteTable sites;
  BlockTable blocks;
  ProbeCost probe_cost;
};

}  // namespace livebytes
