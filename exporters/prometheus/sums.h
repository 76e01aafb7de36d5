// Sums a snapshot's rows by owner and by site, into no more groups than there may be series.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "model/snapshot.h"

namespace livebytes {

inline constexpr const char* kOther = "other";

// What lies beyond a limit is summed under the label value "other", so totals stay whole.
struct MetricLimits {
  std::size_t processes = 200;         // and as many cgroups
  std::size_t sites_per_process = 10;  // in each view
  std::size_t sites = 500;             // in all, and as many in the census's views
};

struct SiteSums {
  std::uint64_t bytes = 0;
  std::unordered_map<std::string, std::uint64_t> all;
  std::map<std::string, std::uint64_t> top;
};

struct ViewSums {
  SiteSums live;
  std::uint64_t live_blocks = 0;
  std::uint64_t incomplete_bytes = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t allocated_blocks = 0;
  std::uint64_t copied_bytes = 0;
  std::uint64_t unattributed_bytes = 0;
};

// Of the findings of one kind and site.
struct FindingSums {
  std::uint64_t count = 0;
  std::optional<double> bytes_per_second;
  std::optional<Duration> time_to_limit;  // the shortest
};

// One owner, or all those of one kind that get no series of their own.
struct OwnerSums {
  const Process* process = nullptr;   // null for the other processes, and for cgroups
  std::optional<std::string> cgroup;  // a printable path, or kOther
  Workload workload;
  std::uint64_t rss_bytes = 0;
  Charge charge;
  std::optional<std::uint64_t> limit_bytes;  // of one cgroup
  std::uint64_t reclaimable_bytes = 0;
  std::map<std::pair<FindingKind, std::string>, FindingSums> findings;
  std::uint64_t running = 0;
  std::uint64_t in_windows = 0;
  std::uint64_t continuous = 0;
  double slowdown = 0;
  std::map<View, ViewSums> usage;
  const Window* window = nullptr;
  std::map<View, SiteSums> kept_in_window;
};

std::vector<OwnerSums> sum_for_metrics(const Snapshot& snapshot, const MetricLimits& limits);

}  // namespace livebytes
