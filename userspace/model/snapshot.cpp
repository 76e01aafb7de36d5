#include "model/snapshot.h"

#include <algorithm>

namespace livebytes {

const Process& Snapshot::process(ProcessId id) const {
  return *std::lower_bound(processes.begin(), processes.end(), id,
                           [](const Process& process, ProcessId wanted) { return process.id < wanted; });
}

}  // namespace livebytes
