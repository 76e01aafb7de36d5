#include "sources/bpf/kernel/kernel.h"

#include "base/descriptors.h"

namespace livebytes {

Kernel::Kernel(std::unique_ptr<Programs> loaded, const TraceSettings& trace)
    : programs(std::move(loaded)),
      uprobes(*programs),
      events(*programs),
      slots(*programs),
      code(*programs),
      sites(*programs),
      blocks(*programs, trace) {}

Result<std::unique_ptr<Kernel>> Kernel::load(const TraceSettings& trace) {
  LB_TRY(check_kernel());
  LB_TRY(check_descriptors());
  const KernelTypes types;
  auto programs = LB_TRY(Programs::load(trace, detect_features(types, trace.disabled_features), types));
  auto kernel = std::make_unique<Kernel>(std::move(programs), trace);
  LB_TRY(kernel->events.open());
  LB_TRY(kernel->slots.open());
  LB_TRY(kernel->sites.open());
  LB_TRY(kernel->blocks.make_room());
  kernel->probe_cost = LB_TRY(measure_probe_cost(kernel->uprobes));
  return kernel;
}

}  // namespace livebytes
