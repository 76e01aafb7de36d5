// The flags that the commands which trace have in common.
#pragma once

#include "cli/flags.h"
#include "tracing/tracer.h"

namespace livebytes {

FlagGroup target_flags(TracerOptions& options, bool takes_command);
// `asked` gathers the views named, in order.
FlagGroup view_flags(PlanOptions& plan, std::vector<View>& asked);
FlagGroup kernel_flags(KernelOptions& options);

// Sets the plan's views: those asked for, or else the defaults.
Status choose_views(PlanOptions& plan, const std::vector<View>& asked, ViewSet defaults);
Status check_targets(const TracerOptions& options, bool has_command);

inline constexpr ViewSet kTraceViews{View::kHeap, View::kMapped, View::kTensor, View::kDevice, View::kPinned};

}  // namespace livebytes
