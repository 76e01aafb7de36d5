// Counts of crashes and OOM kills, which outlast the processes that had them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/clock.h"

namespace livebytes {

// What a process has in common with the one that is started in its place.
struct Workload {
  std::string comm;
  std::string cgroup;
  std::string container;
  std::string pod_uid;

  auto operator<=>(const Workload&) const = default;
};

struct DeathCounts {
  std::uint64_t crashes = 0;
  std::uint64_t oom_kills = 0;
  Duration last{};  // from the start of the trace
};

using Deaths = std::map<Workload, DeathCounts>;

}  // namespace livebytes
