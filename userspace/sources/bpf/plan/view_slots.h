// The views that the probes feed: each one's slot in the kernel, and how it is counted.
#pragma once

#include "abi/slots.h"
#include "model/view.h"

namespace livebytes {

enum class Counted : std::uint8_t {
  kBlocks,            // by the kernel
  kPages,             // by the kernel, which keeps no age for them
  kKernelBlocks,      // by the kernel, in a table of their own
  kSampledMappings,   // by the kernel, and taken off from here once /proc shows that they have gone
  kMappings,          // here, from an event for each system call
  kBlocksAndHandles,  // by the kernel, and here for memory behind a runtime's handle
};

struct ViewSlot {
  lb_view_slot slot;
  View view;
  Counted counted;
  // So the sites of stacks that hold nothing are worth reclaiming.
  bool has_many_stacks = false;
  // What is left when a process ends passes to its cgroup.
  bool outlives_process = false;
};

inline constexpr auto kViewSlots = std::to_array<ViewSlot>({
    {.slot = LB_SLOT_HEAP, .view = View::kHeap, .counted = Counted::kBlocks, .has_many_stacks = true},
    // Without allocator probes, it could not tell the program's mappings from the allocator's.
    {.slot = LB_SLOT_MAPPED, .view = View::kMapped, .counted = Counted::kMappings},
    {.slot = LB_SLOT_RESIDENT, .view = View::kResident, .counted = Counted::kPages, .has_many_stacks = true},
    {.slot = LB_SLOT_PYTHON, .view = View::kPython, .counted = Counted::kBlocks, .has_many_stacks = true},
    {.slot = LB_SLOT_TENSOR, .view = View::kTensor, .counted = Counted::kBlocks},
    {.slot = LB_SLOT_DEVICE, .view = View::kDevice, .counted = Counted::kBlocksAndHandles},
    {.slot = LB_SLOT_PINNED, .view = View::kPinned, .counted = Counted::kBlocksAndHandles},
    {.slot = LB_SLOT_POOL, .view = View::kPool, .counted = Counted::kBlocks, .has_many_stacks = true},
    {.slot = LB_SLOT_SHARED,
     .view = View::kShared,
     .counted = Counted::kPages,
     .has_many_stacks = true,
     .outlives_process = true},
    {.slot = LB_SLOT_CACHE,
     .view = View::kCache,
     .counted = Counted::kPages,
     .has_many_stacks = true,
     .outlives_process = true},
    {.slot = LB_SLOT_KERNEL,
     .view = View::kKernel,
     .counted = Counted::kKernelBlocks,
     .has_many_stacks = true,
     .outlives_process = true},
    {.slot = LB_SLOT_MAPPINGS, .view = View::kMappings, .counted = Counted::kSampledMappings, .has_many_stacks = true},
});
static_assert(kViewSlots.size() == LB_VIEW_SLOTS &&
                  std::ranges::all_of(kViewSlots, [](const ViewSlot& row) { return &row == &kViewSlots.at(row.slot); }),
              "each slot needs a row, in order");

// Null for a view that no probe feeds.
inline const ViewSlot* slot_of(View view) {
  const auto* found = std::ranges::find(kViewSlots, view, &ViewSlot::view);
  return found == kViewSlots.end() ? nullptr : found;
}

// Those of the views that probes feed only while a window is open.
inline ViewSet windowed_among(ViewSet views) {
  std::erase_if(views, [](View view) { return !view->pauses; });
  return views;
}

}  // namespace livebytes
