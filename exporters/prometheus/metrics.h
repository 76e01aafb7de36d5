// A snapshot as Prometheus metrics, with a bounded number of series.
#pragma once

#include <cstddef>
#include <string>

#include "model/snapshot.h"

namespace livebytes {

// What lies beyond a limit is summed under the label value "other", so totals stay whole.
struct MetricLimits {
  std::size_t processes = 200;
  std::size_t sites_per_process = 10;  // in each view
  std::size_t sites = 500;             // in all
};

// The text exposition format, version 0.0.4.
std::string to_prometheus(const Snapshot& snapshot, const MetricLimits& limits = {});

}  // namespace livebytes
