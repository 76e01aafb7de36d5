// Every kind of finding.
#pragma once

#include <array>
#include <string_view>

namespace livebytes {

inline constexpr auto kFindingKinds = std::to_array<std::string_view>(
    {"growth", "retention", "copy_on_write", "failed_allocation", "runtime_error", "double_free", "invalid_free",
     "mismatched_free", "write_after_free", "fatal_signal", "oom_kill"});

}  // namespace livebytes
