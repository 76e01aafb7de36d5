#include "verdicts/charged_lines.h"

#include <algorithm>
#include <cmath>

#include "model/finding_topics.h"
#include "verdicts/stack_signs.h"
#include "verdicts/wording.h"

namespace livebytes {
namespace {

constexpr double kFairPartOfCharge = 0.15;

// One line may be spread thinly over many processes, or pass to the cgroup as they end.
std::vector<const History::Series*> series_in(View view, const Subject& cgroup, Members members) {
  std::vector<const History::Series*> series;
  const auto take = [&](const Subject& owner) {
    std::ranges::copy_if(owner.series, std::back_inserter(series),
                         [&](const History::Series* row) { return row->stack.view == view; });
  };
  take(cgroup);
  for (const Subject* member : members) {
    // The last figures of one that has ended have been freed.
    if (member->course.size() != 0 && member->course.last_time() >= cgroup.course.last_time()) take(*member);
  }
  return series;
}

// The kernel view has the blocks of both parts.
double rate_of_other_part(const Course& course, const Growth& growth) {
  if (growth.level == Level::kShared) return 0;
  const std::vector<Sample> lows = course.lows(growth.level == Level::kKernel ? Level::kSocket : Level::kKernel);
  return find_rise(Samples(lows).subspan(growth.trend.first)).value_or(0);
}

std::string line_in(const Finding& finding) {
  const Frames* frames = allocating_frames(finding);
  return frames ? FrameNames().line(*frames) : "";
}

}  // namespace

ChargedLines name_charged_lines(const Subject& cgroup, Members members, View view, const Growth& growth) {
  const std::vector<const History::Series*> series = series_in(view, cgroup, members);
  Subject all = cgroup;
  all.series = series;
  const Trend& trend = growth.trend;
  const std::vector<Line> lines = lines_of(all, trend.first);
  std::vector<Culprit> rising;
  double sum = 0;
  for (const Line& line : lines) {
    const auto rate = find_rise(Samples(line.samples).subspan(trend.first));
    if (!rate) continue;
    rising.push_back({&line, trend.first, *rate, Basis::kMeasured});
    sum += *rate;
  }
  const double other_part = rate_of_other_part(cgroup.course, growth);
  if (other_part > trend.per_second) return {};
  // Lines that add up to more than the cgroup gains are partly replacing what was there before the trace.
  const double total = trend.per_second + other_part;
  const double excess = sum > 1.25 * total ? sum - total : 0;
  std::ranges::stable_sort(rising, std::greater(), &Culprit::per_second);

  ChargedLines named;
  for (Culprit& culprit : rising) {
    const double share = std::min((culprit.per_second - excess) / total, 1 - named.share);
    const Stack& row = culprit.line->leading_row(cgroup.course, trend.first);
    if (culprit.line->hidden || share < kFairPartOfCharge || share * trend.gain < kLeastGain ||
        culprit.per_second > 2 * total || row.frames->empty() || serves_the_page_cache(row))
      continue;
    if (may_hold_freed_blocks(*culprit.line, all)) {
      // Only the cgroup's figure can vouch for it.
      if (std::abs(sum - total) > total / 4) continue;
      culprit.basis = Basis::kInferred;
    }
    culprit.share = share;
    if (excess != 0) {
      culprit.basis = Basis::kInferred;
      culprit.per_second = std::min(culprit.per_second, total);
    }
    named.findings.emplace_back(describe_culprit(all, culprit, growth.level)).owner = row.owner;
    if (named.leader.empty()) named.leader = culprit.line->name;
    named.share += share;
  }
  return named;
}

void add_unless_told(Finding finding, std::vector<Finding>& findings) {
  const bool can_repeat = finding.kind == FindingKind::kGrowth && finding.view && (*finding.view)->outside_rss;
  const std::string line = can_repeat ? line_in(finding) : "";
  const auto told = std::ranges::find_if(findings, [&](const Finding& other) {
    return can_repeat && other.owner == finding.owner && other.view == finding.view && line_in(other) == line;
  });
  if (told == findings.end()) {
    findings.push_back(std::move(finding));
  } else if (!told->share && finding.share) {
    *told = std::move(finding);
  }
}

void drop_mere_sharers(const Snapshot& snapshot, std::vector<Finding>& findings) {
  const auto cgroup_of = [&](const Finding& finding) {
    const Process* process = snapshot.process_of(finding.owner);
    return process && process->cgroup ? Owner(*process->cgroup) : finding.owner;
  };
  std::vector<Owner> explained;
  for (const Finding& finding : findings) {
    if (finding.view == View::kShared && finding.share > 0.5 && !finding.stacks.empty())
      explained.push_back(cgroup_of(finding));
  }
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.kind == FindingKind::kGrowth && finding.basis == Basis::kUnattributed &&
           is_of_part(finding, ChargePart::kShared) && std::ranges::count(explained, cgroup_of(finding)) != 0;
  });
}

}  // namespace livebytes
