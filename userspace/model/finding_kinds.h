// Every kind of finding.
#pragma once

#include <array>
#include <string_view>

namespace livebytes {

inline constexpr auto kFindingKinds =
    std::to_array<std::string_view>({"growth", "retention", "copy_on_write", "runtime_error"});

}  // namespace livebytes
