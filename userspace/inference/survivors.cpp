#include "inference/survivors.h"

#include <algorithm>
#include <cmath>

namespace livebytes {
namespace {

constexpr double kFewestSurvivors = 8;

// What the windows of a span of time have seen in all.
struct Exposure {
  double seconds = 0;  // of the program's own work
  double net_blocks = 0;
  double net_error = 0;
};

Exposure exposure_of(const std::vector<WindowFigures>& windows) {
  // Where probes take nearly all the time, what is left is smaller than the error of their cost.
  constexpr int kMostSlowedBy = 12;
  Exposure exposure;
  for (const WindowFigures& window : windows) {
    const Duration length = window.end - window.start;
    exposure.seconds += to_seconds(std::max(length - window.probes, length / kMostSlowedBy));
    exposure.net_blocks += static_cast<double>(window.net_blocks);
  }
  for (const WindowFigures& window : windows) {
    const double mean = exposure.net_blocks / static_cast<double>(windows.size());
    exposure.net_error = std::hypot(exposure.net_error, static_cast<double>(window.net_blocks) - mean);
  }
  return exposure;
}

// A cache whose blocks live for long has survivors too, but frees an old block for each.
bool explains(const Exposure& exposure, double blocks, double bytes, double per_second) {
  constexpr double kMostOff = 3;
  const double ratio = bytes / (exposure.seconds * per_second);
  return ratio > 1 / kMostOff && ratio < kMostOff && exposure.net_blocks - exposure.net_error > blocks / kMostOff;
}

// `scale` turns the observed blocks into all that have been kept, and they share the growth by their bytes.
std::vector<Stack> rows_of_keepers(const Votes& keepers, double scale, double per_second) {
  const double bytes = keepers.total(&Vote::weight);
  std::vector<Stack> rows;
  rows.reserve(keepers.by_maker.size());
  for (const auto& [id, vote] : keepers.by_maker) {
    rows.push_back(
        {.id = StackId{static_cast<std::uint64_t>(id)},
         .view = View::kInferred,
         .live_bytes = static_cast<std::uint64_t>(vote.weight * scale),
         .live_count = static_cast<std::uint64_t>(vote.blocks * scale),
         .estimated = true,
         .bytes_per_second = per_second * vote.weight / bytes,
         .evidence = std::make_shared<Evidence>(Evidence{.observed_blocks = static_cast<std::uint64_t>(vote.blocks)}),
         .complete = vote.maker->complete,
         .frames = vote.maker->frames});
  }
  return rows;
}

}  // namespace

std::vector<Stack> Survivors::follow(Observations& observations, BlockLookup& blocks, std::uint64_t anonymous_bytes) {
  constexpr double kKept = 0.95;
  const Duration now = blocks.began();
  fade_each(attrition_, kKept);

  Duration settled_until{};  // those born before it have been confirmed twice
  observations.review(now, [&](Observation& each) {
    if (!each.fingerprint || each.looks_like_anothers || (each.maker_frees && !each.has_own_whole)) return false;
    // Allocators link their free blocks through them, so here no word may change.
    const auto found = each.is_replaced ? std::nullopt : blocks.fingerprint(each.address, each.size);
    const bool stays = found && found->whole == each.fingerprint->whole;
    if (each.confirmed_at) attrition_[each.maker->id].add(!stays, now - *each.confirmed_at);
    settled_until = std::max(settled_until, each.confirmed_at.value_or(Duration()));
    each.confirmed_at = now;
    ++each.confirmations;
    return stays;
  });

  pace_.add(now, anonymous_bytes);
  const auto rise = pace_.rise();
  growing_since_ = rise ? std::optional(growing_since_.value_or(rise->since)) : std::nullopt;
  if (!rise) return {};
  std::vector<WindowFigures> windows;
  std::ranges::copy_if(observations.windows(), std::back_inserter(windows), [&](const WindowFigures& window) {
    return window.is_whole && window.end >= rise->since && window.end <= settled_until;
  });
  if (windows.size() < 3) return {};

  // Hardly any of a leak's blocks go in all the time that the process has been seen to grow.
  const double most_attrition = 0.1 / to_seconds(now - rise->since);
  Votes keepers;
  double count = 0;
  for (const Observation& each : observations.all()) {
    if (each.confirmations < 2 || each.time < windows.front().start || each.time > windows.back().end) continue;
    const Attrition& attrition = attrition_[each.maker->id];
    if (attrition.gone > most_attrition * attrition.seconds) continue;
    keepers.add({.maker = each.maker, .weight = each.weight * static_cast<double>(each.size), .blocks = 1});
    count += each.weight;
  }
  const double bytes = keepers.total(&Vote::weight);
  if (keepers.total(&Vote::blocks) < kFewestSurvivors ||
      !explains(exposure_of(windows), count, bytes, rise->per_second))
    return {};

  const double scale = rise->per_second * to_seconds(now - growing_since_.value_or(now)) / bytes;
  return rows_of_keepers(keepers, scale, rise->per_second);
}

}  // namespace livebytes
