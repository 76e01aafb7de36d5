#include "base/descriptors.h"

#include <sys/eventfd.h>
#include <sys/resource.h>

#include <cerrno>

namespace livebytes {

Result<std::vector<UniqueFd>> reserve_descriptors(std::size_t count) {
  std::vector<UniqueFd> reserved;
  while (reserved.size() < count) {
    if (!reserved.emplace_back(eventfd(0, EFD_CLOEXEC))) return Error::from_errno(errno, "open more files");
  }
  return reserved;
}

Status check_descriptors() {
  // The maps, programs and links of a trace that has no target yet.
  constexpr std::size_t kNeeded = 64;
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  LB_TRY(reserve_descriptors(kNeeded));
  return {};
}

}  // namespace livebytes
