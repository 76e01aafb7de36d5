#include "model/objects.h"

#include <algorithm>

namespace livebytes {
namespace {

std::string_view name_if(const FrameRef& frame, Language language) {
  return frame->language == language && !frame->function.starts_with('[') ? std::string_view(frame->function) : "";
}

}  // namespace

std::string_view type_in(const Frames& frames) {
  return frames.empty() ? "" : name_if(frames.front(), Language::kType);
}

std::string_view holder_in(const Frames& frames) {
  return frames.empty() ? "" : name_if(frames.back(), Language::kHolder);
}

void BlockReach::add(std::uint64_t address, std::uint64_t usable_size, Reach reach) {
  // Only headers lie between the blocks of a run, so that a block which has been freed is in none.
  constexpr std::uint64_t kWidestGap = 16;
  const bool continues =
      std::exchange(last_, reach) == reach && !runs_.empty() && address - runs_.back().end < kWidestGap;
  if (reach == Reach::kReachable) return;
  if (!continues) runs_.push_back({address, 0, reach});
  runs_.back().end = address + usable_size;
}

Reach BlockReach::of(std::uint64_t address, std::uint64_t requested_size, Duration born) const {
  if (born >= began_) return Reach::kUnknown;
  const auto run = std::ranges::partition_point(runs_, [&](const Run& each) { return each.end <= address; });
  if (run == runs_.end() || address < run->start) return Reach::kReachable;
  return requested_size <= run->end - address ? run->reach : Reach::kUnknown;
}

}  // namespace livebytes
