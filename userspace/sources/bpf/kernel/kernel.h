// Everything that the tracer keeps in the kernel.
#pragma once

#include "sources/bpf/kernel/block_store.h"
#include "sources/bpf/kernel/code_store.h"
#include "sources/bpf/kernel/event_buffer.h"
#include "sources/bpf/kernel/probe_cost.h"
#include "sources/bpf/kernel/site_pool.h"
#include "sources/bpf/kernel/slot_pool.h"

namespace livebytes {

struct Kernel {
  static Result<std::unique_ptr<Kernel>> load(const TraceSettings& trace);
  Kernel(std::unique_ptr<Programs> loaded, const TraceSettings& trace);

  std::unique_ptr<Programs> programs;
  Uprobes uprobes;
  EventBuffer events;
  SlotPool slots;
  CodeStore code;
  SitePool sites;
  BlockStore blocks;
  ProbeCost probe_cost;
};

}  // namespace livebytes
