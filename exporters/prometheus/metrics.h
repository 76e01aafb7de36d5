// A snapshot as Prometheus metrics, with a bounded number of series.
#pragma once

#include <cstddef>
#include <string>

#include "exporters/common/writer.h"
#include "exporters/prometheus/sums.h"

namespace livebytes {

// The text exposition format, version 0.0.4.
std::string to_prometheus(const Snapshot& snapshot, const MetricLimits& limits = {});
void write_metrics(const Snapshot& snapshot, const ExportOptions& options, const ByteSink& sink);

}  // namespace livebytes
