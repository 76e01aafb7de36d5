#include "model/objects.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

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

std::string describe_blocks(std::string_view type, std::string_view holder) {
  constexpr std::size_t kWidestName = 80;
  const std::string what = type.empty() ? "blocks" : shorten(printable(type), kWidestName);
  return holder.empty() ? what : what + " under " + shorten(printable(holder), kWidestName);
}

std::string describe_evidence(const Evidence& evidence) {
  if (evidence.observed_blocks == 0) return "no such block was seen being made";
  const bool has_names = !evidence.type.empty() || !evidence.holder.empty();
  return (has_names ? describe_blocks(evidence.type, evidence.holder) + ", " : "") + "from " +
         counted(evidence.observed_blocks, "observed block");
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
