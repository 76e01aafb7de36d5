#include "sources/bpf/count/whole_kernel.h"

#include "process/procfs.h"
#include "sources/bpf/count/rows.h"

namespace livebytes {

WholeKernel::WholeKernel(const WholeKernelOpened& opened, const CountContext& context)
    : context_(context), table_(opened.table) {
  context.registry.open(table_, {.slot = slot_of(View::kKernel),
                                 .ledger = make_ledger(Counted::kKernelBlocks, context.kernel, nullptr),
                                 .stackless_site = opened.stackless_site,
                                 .least_age = context.settings.older});
}

void WholeKernel::report(SnapshotBuilder& builder, const Tallies& tallies) {
  Cgroup machine{.path = "/", .usage_bytes = read_kernel_memory()};
  machine.parts[ChargePart::kKernel] = machine.usage_bytes;
  ProbedTable& table = context_.registry.table(table_);
  table.sampled = context_.kernel.has_sampled_kernel_blocks();
  FrameNamer no_modules;
  builder.add(Table{View::kKernel, builder.add(std::move(machine)), take_rows(table, tallies, no_modules, 0)});
}

}  // namespace livebytes
