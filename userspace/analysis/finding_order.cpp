#include "analysis/finding_order.h"

#include <algorithm>
#include <array>
#include <tuple>
#include "model/finding_topics.h"

namespace livebytes {
namespace {

// The least is the worst.
auto rank_of(const Finding& finding, double bytes_per_second) {
  // This mostly repeats what its processes' verdicts say, with less to go on.
  const bool is_echo = finding.kind == FindingKind::kCgroupGrowth && is_of_part(finding, ChargePart::kAnonymous);
  const bool is_weighed = is_verdict(finding.kind);
  return std::tuple(is_mere_stop(finding), info_of(finding.kind).gravity, !finding.first, is_of_address_space(finding),
                    is_echo, is_weighed ? -bytes_per_second : 0, is_weighed && finding.stacks.empty(),
                    is_weighed ? ~finding.bytes.value_or(0) : 0);
}

}  // namespace

std::vector<const Finding*> worst_first(const Snapshot& snapshot) {
  std::vector<const Finding*> findings;
  findings.reserve(snapshot.findings.size());
  for (const Finding& finding : snapshot.findings) findings.push_back(&finding);
  // What a process's named lines leave over follows the fastest of them, which it often comes from.
  std::map<Owner, double> fastest_named;
  for (const Finding& finding : snapshot.findings) {
    if (finding.kind != FindingKind::kGrowth || finding.stacks.empty() || is_of_address_space(finding)) continue;
    double& fastest = fastest_named[finding.owner];
    fastest = std::max(fastest, finding.bytes_per_second.value_or(0));
  }
  std::ranges::stable_sort(findings, {}, [&](const Finding* finding) {
    const double rate = finding->bytes_per_second.value_or(0);
    const auto named = fastest_named.find(finding->owner);
    const bool is_left_over = named != fastest_named.end() && finding->kind == FindingKind::kGrowth &&
                              finding->stacks.empty() && rate < kMostPinned * named->second;
    return rank_of(*finding, is_left_over ? std::min(rate, named->second) : rate);
  });
  return findings;
}

std::vector<const NamedOccurrence*> in_time_order(const Finding& finding) {
  // Not every stack has a time, but what each stands for gives its place.
  constexpr auto kStory = std::to_array<std::string_view>({"allocated", "freed", "at"});
  std::vector<const NamedOccurrence*> occurrences;
  occurrences.reserve(finding.stacks.size());
  for (const NamedOccurrence& occurrence : finding.stacks) occurrences.push_back(&occurrence);
  std::ranges::stable_sort(
      occurrences, {}, [&](const NamedOccurrence* occurrence) { return std::ranges::find(kStory, occurrence->first); });
  return occurrences;
}

}  // namespace livebytes
