// Places the probes of glibc's free where a block that goes to the thread's cache never comes.
#pragma once

#include "machine_code/placement.h"

namespace livebytes {

// Every free of at least `least_size` bytes meets one of the points before its block can be used again.
// Unset if the cache's path cannot be told from the others.
std::optional<Points> place_large_free_probes(CodeIndex& index, const FlowGraph& free, std::uint64_t least_size,
                                              const IsProbed& is_probed);

}  // namespace livebytes
