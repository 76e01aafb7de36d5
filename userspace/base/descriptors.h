// Makes sure that there are file descriptors for what will need them.
#pragma once

#include <vector>

#include "base/error.h"
#include "base/unique_fd.h"

namespace livebytes {

// Descriptors that serve only to keep their places, until they are closed.
Result<std::vector<UniqueFd>> reserve_descriptors(std::size_t count);

// Raises the soft limit to the hard one, and fails unless a trace can start under it. Otherwise a test of the kernel's
// features, ours or libbpf's, could fail for lack of a descriptor, and the kernel would get the blame.
Status check_descriptors();

}  // namespace livebytes
