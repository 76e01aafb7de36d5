// The flags that the commands which trace have in common.
#pragma once

#include "cli/flags.h"
#include "sources/bpf/plan/settings.h"

namespace livebytes {

FlagGroup target_flags(TraceSettings& settings, bool takes_command);
// `asked` gathers the views named, in order.
FlagGroup view_flags(PlanOptions& plan, std::vector<View>& asked);
Flag census_memory_flag(TraceSettings& settings);
Flag disable_flag(TraceSettings& settings);
Flag debuginfod_flag(std::vector<std::string>& urls);
FlagGroup kernel_flags(TraceSettings& settings);
FlagGroup cost_flags(TraceSettings& settings);

// Sets the plan's views: those asked for, or else the defaults.
Status choose_views(PlanOptions& plan, const std::vector<View>& asked, const ViewSet& defaults);
Status check_targets(const TraceSettings& settings, bool has_command);

inline constexpr Duration kShortestInterval = std::chrono::milliseconds(10);

}  // namespace livebytes
