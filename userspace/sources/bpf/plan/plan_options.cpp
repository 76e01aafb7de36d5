#include "sources/bpf/plan/plan_options.h"

#include "sources/bpf/plan/view_slots.h"

namespace livebytes {

View view_of(const lb_probe& probe) { return kViewSlots.at(probe.view).view; }

std::optional<View> probe_group(const lb_probe& probe) {
  if (probe.operation == LB_OP_STEP) return std::nullopt;
  // So that it comes off between windows, and leaves libc as it was.
  if (probe.operation == LB_OP_END) return View::kHeap;
  return probe.view == LB_SLOT_PINNED ? View::kDevice : view_of(probe);
}

bool is_wanted(std::optional<View> group, const ViewSet& views) {
  return !group || views.contains(*group) || (*group == View::kDevice && views.contains(View::kPinned));
}

}  // namespace livebytes
