#include "sources/bpf/kernel/slot_pool.h"

#include <bpf/bpf.h>

#include <cerrno>

#include "sources/bpf/kernel/maps.h"

namespace livebytes {

Status SlotPool::open() {
  slots_ = LB_TRY(map_array<lb_process>(programs_.map("processes"), LB_MAX_PROCESSES));
  return programs_.stock(LB_FREE_SLOTS, 0, LB_MAX_PROCESSES);
}

Result<std::uint32_t> SlotPool::follow(int pid) {
  const auto slot = pop_number(programs_.map("free_slots"));
  if (!slot) return Error("no more than " + std::to_string(LB_MAX_PROCESSES) + " processes can be traced at once");
  if (bpf_map_update_elem(programs_.map("slot_by_pid"), &pid, &*slot, BPF_NOEXIST) == 0) return *slot;
  const Error error = Error::from_errno(errno, "follow process " + std::to_string(pid));
  release(*slot);
  return error;
}

void SlotPool::unfollow(int pid, std::uint32_t slot) {
  const int map = programs_.map("slot_by_pid");
  std::uint32_t current = 0;
  if (look_up(map, &pid, &current) && current == slot) bpf_map_delete_elem(map, &pid);
}

void SlotPool::release(std::uint32_t slot) {
  slots_[slot] = {};
  push_number(programs_.map("free_slots"), slot);
}

lb_cost SlotPool::cost_of(std::uint32_t slot) const {
  const lb_cost& cost = slots_[slot].cost;
  return {load_shared(cost.calls),
          load_shared(cost.stepped),
          load_shared(cost.returns),
          load_shared(cost.work_ns),
          {load_shared(cost.pages.count), load_shared(cost.pages.ns)},
          {load_shared(cost.mappings.count), load_shared(cost.mappings.ns)}};
}

}  // namespace livebytes
