// The flags that the commands which trace have in common.
#pragma once

#include "cli/flags.h"
#include "tracing/tracer.h"

namespace livebytes {

FlagGroup target_flags(TracerOptions& options, bool takes_command);
// `asked` gathers the views named, in order.
FlagGroup view_flags(PlanOptions& plan, std::vector<View>& asked);
FlagGroup kernel_flags(KernelOptions& options);
FlagGroup cost_flags(TargetOptions& options);

// Sets the plan's views: those asked for, or else the defaults.
Status choose_views(PlanOptions& plan, const std::vector<View>& asked, const ViewSet& defaults);
Status check_targets(const TracerOptions& options, bool has_command);

// For the line that tells that probes are live.
std::string describe_targets(const Snapshot& snapshot);

inline constexpr Duration kShortestInterval = std::chrono::milliseconds(10);

}  // namespace livebytes
