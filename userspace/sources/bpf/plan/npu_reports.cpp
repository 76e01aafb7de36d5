#include "sources/bpf/plan/npu_reports.h"

#include <algorithm>

#include "base/text.h"

namespace livebytes {

std::optional<Warning> missing_npu_reports(const std::string& path, const ViewSet& views,
                                           const FunctionChoice& choice) {
  const auto reports = [](const auto& chosen) { return chosen.second.name == kNpuReportSymbol; };
  if (!views.contains(View::kTensor) || !base_name(path).starts_with("libtorch_npu.so") ||
      std::ranges::any_of(choice.functions, reports)) {
    return std::nullopt;
  }
  return Warning{path + " has no symbol for its reports of blocks, so NPU tensors are not in the tensor view",
                 "use a build that is not stripped, or read the device view, which has their segments"};
}

}  // namespace livebytes
