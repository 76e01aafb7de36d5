#include "analysis/finding_order.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "verdicts/wording.h"

namespace livebytes {
namespace {

// The least is the worst.
auto rank_of(const Finding& finding) {
  // A process that is told to stop has no stack in its finding, and its end is no news.
  const bool was_told_to_stop = finding.kind == FindingKind::kFatalSignal && finding.stacks.empty();
  // Address space costs nothing until it runs out.
  const bool is_unused = finding.part == kAddressSpacePart || finding.part == kMappingsPart;
  // This mostly repeats what its processes' verdicts say, with less to go on.
  const bool is_echo =
      finding.kind == FindingKind::kCgroupGrowth && finding.part == info_of(ChargePart::kAnonymous).name;
  const bool is_weighed = is_verdict(finding.kind);
  return std::tuple(was_told_to_stop, info_of(finding.kind).gravity, !finding.first, is_unused, is_echo,
                    is_weighed ? -finding.bytes_per_second.value_or(0) : 0,
                    is_weighed ? ~finding.bytes.value_or(0) : 0);
}

}  // namespace

std::vector<const Finding*> worst_first(const Snapshot& snapshot) {
  std::vector<const Finding*> findings;
  findings.reserve(snapshot.findings.size());
  for (const Finding& finding : snapshot.findings) findings.push_back(&finding);
  std::ranges::stable_sort(findings, {}, [](const Finding* finding) { return rank_of(*finding); });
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
