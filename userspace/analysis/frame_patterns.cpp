#include "analysis/frame_patterns.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/numbers.h"

namespace livebytes {
namespace {

bool pattern_matches(std::string_view pattern, std::string_view text) {
  if (text.empty()) return false;
  bool at_start = pattern.starts_with('^');
  if (at_start) pattern.remove_prefix(1);
  const bool at_end = pattern.ends_with('$');
  if (at_end) pattern.remove_suffix(1);
  while (pattern.find('*') != std::string_view::npos) {
    const std::string_view part = take_field(pattern, '*');
    const std::size_t place = text.find(part);
    if (place == std::string_view::npos || (std::exchange(at_start, false) && place != 0)) return false;
    text.remove_prefix(place + part.size());
  }
  if (at_start) return at_end ? text == pattern : text.starts_with(pattern);
  return at_end ? text.ends_with(pattern) : text.find(pattern) != std::string_view::npos;
}

}  // namespace

bool FramePatterns::match(const Frames& frames) {
  return !patterns_.empty() && std::ranges::any_of(frames, [&](const FrameRef& frame) {
    const auto [entry, is_new] = known_.try_emplace(frame);
    if (is_new) entry->second = match(*frame);
    return entry->second;
  });
}

bool FramePatterns::match(const Frame& frame) const {
  const std::string place = frame.file.empty() ? "" : fmt::format("{}:{}", frame.file, frame.line);
  return std::ranges::any_of(patterns_, [&](const std::string& pattern) {
    return pattern_matches(pattern, frame.function) || pattern_matches(pattern, frame.file) ||
           pattern_matches(pattern, place) || (frame.module && pattern_matches(pattern, frame.module->name));
  });
}

}  // namespace livebytes
