// The views: each is one table of live bytes by stack. They overlap and are never summed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace livebytes {

enum class View : std::uint8_t { kHeap };

struct ViewInfo {
  View view;
  std::string_view name;
  std::string_view counts;
};

inline constexpr std::array kViews{
    ViewInfo{View::kHeap, "heap", "requested bytes of malloc-family blocks"},
};

constexpr std::string_view name_of(View view) { return kViews.at(static_cast<std::size_t>(view)).name; }
std::optional<View> view_named(std::string_view name);

}  // namespace livebytes
