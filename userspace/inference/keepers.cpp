#include "inference/keepers.h"

#include <cmath>

#include "inference/address_votes.h"

namespace livebytes {
namespace {

// Where so many were to be expected, seeing none has a chance of one in twenty.
constexpr double kTelling = 3;

// The most bytes a second that can be leaving it, for all that its sample shows.
double most_outflow(const BlockGroup& group) {
  const auto [gone, seconds] = group.turnover;
  return seconds > 0 ? static_cast<double>(group.bytes) * (gone + 2) / seconds : HUGE_VAL;
}

// Those whose blocks have stayed while the group's others went.
Votes lasting_makers(const BlockGroup& group) {
  Votes lasting;
  for (const auto& [id, vote] : group.feeders.by_maker) {
    const auto own = group.attrition.find(id);
    if (own == group.attrition.end() || group.turnover.seconds == 0) continue;
    const double expected = own->second.seconds * group.turnover.gone / group.turnover.seconds;
    if (expected >= 2 * kTelling && own->second.gone <= expected / 8) lasting.add(vote);
  }
  return lasting;
}

}  // namespace

Votes find_keepers(const BlockGroup& group, FrameNames& names) {
  const double blocks = group.feeders.total(&Vote::blocks);
  if (group.per_second == 0 || blocks < kTelling) return {};
  const double outflow = most_outflow(group);
  // More blocks than the group can have taken in were not its own, but only had their addresses first.
  if (group.is_by_address && group.least_inflow > 4 * (group.per_second + outflow)) return {};
  if (outflow <= group.per_second / 2) return group.feeders;
  if (Votes lasting = lasting_makers(group); lasting.total(&Vote::blocks) >= kTelling) return lasting;
  const bool would_have_seen_another = blocks >= kTelling * (outflow + group.per_second) / group.per_second;
  // The leak may be the one whose blocks no fingerprint can tell.
  Votes all = group.feeders;
  all.add(group.hints);
  return would_have_seen_another && has_one_line(all, names) ? group.feeders : Votes();
}

}  // namespace livebytes
