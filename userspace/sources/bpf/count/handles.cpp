#include "sources/bpf/count/handles.h"

#include <algorithm>

namespace livebytes {

void Handles::apply(const lb_handle_event& event) {
  if (event.operation == LB_OP_CREATE) {
    destroy(event.handle);
    by_handle_[event.handle] = add({event.size, event.time_ns, event.site});
  } else if (event.operation == LB_OP_DESTROY) {
    destroy(event.handle);
  } else if (event.operation == LB_OP_UNMAP) {
    unmap(event.address, event.size);
  } else if (const auto known = by_handle_.find(event.handle); known != by_handle_.end()) {
    ++known->second->references;
    unmap(event.address, event.size);
    by_address_[event.address] = known->second;
    known->second->address = event.address;
  }
}

Handles::Reference Handles::add(const lb_block& block) {
  counters_[block.site].allocated_bytes += block.size;
  counters_[block.site].allocated_count += LB_COUNT_ONE;
  return live_.insert(live_.end(), Memory{block});
}

void Handles::drop(Reference memory) {
  if (--memory->references != 0) return;
  counters_[memory->block.site].freed_bytes += memory->block.size;
  counters_[memory->block.site].freed_count += LB_COUNT_ONE;
  live_.erase(memory);
}

void Handles::destroy(std::uint64_t handle) {
  if (const auto known = by_handle_.extract(handle)) drop(known.mapped());
}

// One call may take several whole mappings. Ascend gives no size, and takes one.
void Handles::unmap(std::uint64_t address, std::uint64_t size) {
  auto next = by_address_.lower_bound(address);
  while (next != by_address_.end() && next->first - address < std::max<std::uint64_t>(size, 1)) {
    drop(next->second);
    next = by_address_.erase(next);
  }
}

lb_site_counters Handles::counters(std::uint32_t site) const {
  const auto found = counters_.find(site);
  return found == counters_.end() ? lb_site_counters{} : found->second;
}

}  // namespace livebytes
