#include "model/snapshot.h"

#include <algorithm>
#include <tuple>

namespace livebytes {

const Process& Snapshot::process(ProcessId id) const {
  return *std::lower_bound(processes.begin(), processes.end(), id,
                           [](const Process& process, ProcessId wanted) { return process.id < wanted; });
}

void sort_by_size(std::vector<Stack>& stacks) {
  std::sort(stacks.begin(), stacks.end(), [](const Stack& a, const Stack& b) {
    return std::tie(b.live_bytes, b.live_count, a.id) < std::tie(a.live_bytes, a.live_count, b.id);
  });
}

}  // namespace livebytes
