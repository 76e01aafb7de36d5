// Gives back the sites of stacks that nothing uses any more. Importing a large Python package alone passes through a
// million stacks, nearly all of which soon hold nothing.
#pragma once

#include "sources/bpf/count/site_registry.h"

namespace livebytes {

// A probe may be about to use a site or a code object that it looked up just before it was told to forget it. So
// forgetting comes first, and the rest only once such a probe has surely finished, and its events have arrived.
struct ReclaimClock {
  Duration now;
  Duration events_complete_until;

  // Later than `now`, as a pass over many sites takes a while.
  [[nodiscard]] Duration time_of_forgetting() const { return std::max(now, monotonic_now()); }

  [[nodiscard]] bool is_safe_after(Duration forgotten_at) const {
    return events_complete_until - forgotten_at >= std::chrono::milliseconds(500);
  }
};

// Does nothing until a quarter of the kernel's sites are taken. `in_use` names sites that hold no block but are needed.
Status reclaim_sites(SiteRegistry& registry, KernelCounters& kernel, const ReclaimClock& clock,
                     const std::vector<SiteId>& in_use);

}  // namespace livebytes
