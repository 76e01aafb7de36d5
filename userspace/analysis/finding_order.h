// The order in which people are shown findings, and the stacks of each.
#pragma once

#include <vector>

#include "model/snapshot.h"

namespace livebytes {

// A process that is told to stop has no stack in its finding, and its end is no news.
inline bool is_mere_stop(const Finding& finding) {
  return finding.kind == FindingKind::kFatalSignal && !finding.stacks.contains("at");
}
// A crash or an OOM kill.
inline bool is_sudden_death(const Finding& finding) { return is_death(finding.kind) && !is_mere_stop(finding); }
// Leaked blocks pin the gaps between them, which can grow this many times as fast.
inline constexpr double kMostPinned = 3;

// Misuse of the heap comes before the deaths that it causes, those before failed calls, and those before verdicts.
// Of growth, the fastest comes first. Events of one kind keep their order.
std::vector<const Finding*> worst_first(const Snapshot& snapshot);

using NamedOccurrence = std::pair<const std::string, Occurrence>;

// "allocated", then "freed", then "at".
std::vector<const NamedOccurrence*> in_time_order(const Finding& finding);

}  // namespace livebytes
