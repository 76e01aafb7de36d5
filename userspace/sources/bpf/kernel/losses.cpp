#include "sources/bpf/kernel/losses.h"

#include "sources/bpf/kernel/maps.h"

namespace livebytes {
namespace {

struct LossInfo {
  lb_loss loss;
  std::uint64_t Lost::*total;
  const char* message;  // follows the count
  const char* remedy;   // null where it depends on why the table of live blocks has not grown
};

constexpr std::array kLosses{
    LossInfo{LB_LOST_BLOCK_TABLE_FULL, &Lost::blocks, "blocks are missing, as the table of live blocks was full",
             nullptr},
    LossInfo{LB_LOST_BLOCK_UNREADABLE, &Lost::blocks, "blocks are missing, as their address was in paged-out memory",
             "give the target more memory, or turn swap off"},
    LossInfo{LB_LOST_BLOCK_ESCAPED, &Lost::blocks,
             "blocks are missing, as their allocator left by a jump that could not be followed",
             "describe the function that it jumps to with --allocator, or read the resident view"},
    LossInfo{LB_LOST_PAGE_TABLE_FULL, &Lost::blocks, "sampled pages are missing, as the table of pages was full",
             "lower --max-overhead to sample fewer, or trace fewer processes at once"},
    LossInfo{LB_LOST_THREAD_TABLE_FULL, &Lost::events, "calls were missed, as the table of threads was full",
             "trace fewer processes at once"},
    LossInfo{LB_LOST_STACK_TABLE_FULL, &Lost::stacks, "allocations have no stack, as the table of stacks was full",
             "raise --max-stacks, or use --sample or --min-size"},
    LossInfo{LB_LOST_STACK_BUFFER_FULL, &Lost::stacks, "allocations have no stack, as new stacks came too fast",
             "use --sample, or give livebytes more CPU time"},
    LossInfo{LB_LOST_STACK_NO_SCRATCH, &Lost::stacks,
             "allocations have no stack, as too many threads allocated at once", "use --sample"},
    LossInfo{LB_LOST_PROCESS_TABLE_FULL, &Lost::events, "processes are missing, as the table of processes was full",
             "trace fewer processes at once"},
    LossInfo{LB_LOST_EVENT_BUFFER_FULL, &Lost::events, "process or mapping events were lost, as they came too fast",
             "trace fewer processes at once, or give livebytes more CPU time"},
    LossInfo{LB_LOST_KERNEL_TABLE_FULL, &Lost::blocks, "blocks of the kernel are missing, as their table was full",
             "use --sample or --min-size"},
    LossInfo{LB_LOST_WATCHLIST_FULL, &Lost::blocks,
             "sampled mappings or swapped pages are missing, as their table was full", "trace fewer processes at once"},
    LossInfo{LB_LOST_SHARED_PAGE, &Lost::blocks,
             "sampled pages have left the shared view, as the kernel swapped them out or moved them unseen",
             "livebytes inspect lists the files and segments"},
    LossInfo{LB_LOST_CALL_LINE, &Lost::events, "lines of --calls are missing, as the calls came too fast",
             "pick fewer with --min-size or --sample; the figures are not affected"},
};
static_assert(kLosses.size() == LB_LOSS_KINDS);

}  // namespace

void report_losses(const Kernel& kernel, SnapshotBuilder& builder) {
  for (const LossInfo& info : kLosses) {
    builder.lose(info.total, load_shared(kernel.programs->shared().lost[info.loss]),
                 {info.message, info.remedy ? info.remedy : kernel.blocks.remedy_for_lack_of_room()});
  }
  for (const Warning& warning : kernel.programs->warnings()) builder.warn(warning);
  builder.lose(&Lost::events, kernel.programs->skipped_runs(),
               {"events were skipped by the kernel, on a busy CPU",
                "most belong to other processes; if a figure looks short, trace again"});
}

}  // namespace livebytes
