// The views: each is one table of live bytes by stack. They overlap and are never summed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace livebytes {

enum class View : std::uint8_t { kHeap, kMapped, kResident, kPython, kTensor, kDevice, kPinned, kPool };

struct ViewInfo {
  View view;
  std::string_view name;
  std::string_view counts;
};

inline constexpr std::array kViews{
    ViewInfo{View::kHeap, "heap", "requested bytes of malloc-family blocks"},
    ViewInfo{View::kMapped, "mapped", "anonymous mappings that the program makes itself"},
    ViewInfo{View::kResident, "resident", "physical pages, by the stack that first touched them"},
    ViewInfo{View::kPython, "python", "CPython's small objects"},
    ViewInfo{View::kTensor, "tensor", "PyTorch's blocks, host and device"},
    ViewInfo{View::kDevice, "device", "CUDA, HIP and Ascend device memory"},
    ViewInfo{View::kPinned, "pinned", "page-locked host memory"},
    ViewInfo{View::kPool, "pool", "blocks of the allocators described with --allocator"},
};

constexpr std::string_view name_of(View view) { return kViews.at(static_cast<std::size_t>(view)).name; }
std::optional<View> view_named(std::string_view name);

class ViewSet {
 public:
  constexpr ViewSet() = default;
  constexpr ViewSet(std::initializer_list<View> views) {
    for (const View view : views) add(view);
  }

  constexpr void add(View view) { bits_ |= bit(view); }
  constexpr void remove(View view) { bits_ &= ~bit(view); }
  [[nodiscard]] constexpr bool has(View view) const { return (bits_ & bit(view)) != 0; }
  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }
  [[nodiscard]] constexpr unsigned bits() const { return bits_; }
  [[nodiscard]] std::vector<View> list() const;

 private:
  static constexpr unsigned bit(View view) { return 1U << static_cast<unsigned>(view); }
  unsigned bits_ = 0;
};

}  // namespace livebytes
