// torch_npu tells of its blocks through a function of its own, which its release builds have no symbol for.
#pragma once

#include <optional>

#include "sources/bpf/plan/function_choice.h"

namespace livebytes {

inline constexpr const char* kNpuReportSymbol =
    "_ZN9torch_npu8profiler29reportMemoryDataToNpuProfilerERKNS0_11MemoryUsageE";

// A warning if the binary is torch_npu, the tensor view is on, and that function is not among the chosen.
std::optional<Warning> missing_npu_reports(const std::string& path, const ViewSet& views, const FunctionChoice& choice);

}  // namespace livebytes
