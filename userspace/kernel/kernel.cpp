#include "kernel/kernel.h"

namespace livebytes {

Kernel::Kernel(std::unique_ptr<Programs> loaded, const KernelOptions& options)
    : programs(std::move(loaded)),
      uprobes(*programs),
      events(*programs),
      processes(*programs),
      code(*programs),
      sites(*programs),
      blocks(*programs, options) {}

Result<std::unique_ptr<Kernel>> Kernel::load(const KernelOptions& options) {
  LB_TRY(check_kernel());
  auto programs = LB_TRY(Programs::load(options, detect_features(options.disabled_features)));
  auto kernel = std::make_unique<Kernel>(std::move(programs), options);
  LB_TRY(kernel->events.open());
  LB_TRY(kernel->processes.open());
  LB_TRY(kernel->sites.open());
  LB_TRY(kernel->blocks.make_room());
  kernel->probe_cost = LB_TRY(measure_probe_cost(kernel->uprobes));
  return kernel;
}

}  // namespace livebytes
