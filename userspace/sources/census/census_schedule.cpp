#include "sources/census/census_schedule.h"

#include <algorithm>

namespace livebytes {

void CpuAllowance::account(Duration now, Duration cpu_time) {
  constexpr double kLongestSavingSeconds = 10;
  // A census is paid for afterwards, so there must be something to spare.
  constexpr double kSpent = 0.9;
  credit_seconds_ += kSpent * share_ * to_seconds(now - std::exchange(time_, now)) -
                     to_seconds(cpu_time - std::exchange(cpu_time_, cpu_time));
  // What the rest of the tracer overspends is no debt of the censuses.
  const double deepest = std::max(to_seconds(last_census_), share_ * kLongestSavingSeconds);
  credit_seconds_ = std::clamp(credit_seconds_, -deepest, share_ * kLongestSavingSeconds);
}

bool CpuAllowance::allows_census() const {
  // Even where the rest takes all of it.
  constexpr double kLeastPart = 0.2;
  return credit_seconds_ >= 0 || to_seconds(time_ - last_census_end_) * share_ * kLeastPart >= to_seconds(last_census_);
}

double urgency_of(const Process& process, const CensusNeed& need, const CensusGaps& gaps, Duration now) {
  constexpr std::uint64_t kGrowthBytes = 64 << 10;
  constexpr double kIfGrowing = 16, kIfUnlabelled = 4, kIfNearLimit = 4, kNearLimit = 0.8;
  constexpr double kFirstWaitSeconds = 60, kBytesForASecond = 16 << 20;
  const bool is_near_limit =
      process.memory_limit_bytes && static_cast<double>(process.memory_usage_bytes.value_or(0)) >=
                                        kNearLimit * static_cast<double>(*process.memory_limit_bytes);
  // A parent's share of its pages also grows as its children copy them.
  const bool grows = need.has_growing_blocks || (process.anonymous_bytes >= need.anonymous_bytes + kGrowthBytes &&
                                                 process.rss_bytes != need.rss_bytes);
  double weight = is_near_limit ? kIfNearLimit : 1;
  if (grows || need.awaits_labels) weight *= grows ? kIfGrowing : kIfUnlabelled;
  // Among first censuses, the larger process goes first.
  if (!need.last) return weight * (kFirstWaitSeconds + static_cast<double>(process.rss_bytes) / kBytesForASecond);
  const Duration waited = now - *need.last;
  return waited >= (grows || need.awaits_labels ? gaps.least : gaps.if_level) ? weight * to_seconds(waited) : 0;
}

}  // namespace livebytes
