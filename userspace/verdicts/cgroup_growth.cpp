#include "verdicts/cgroup_growth.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "verdicts/process_growth.h"
#include "verdicts/table_growth.h"
#include "verdicts/wording.h"

namespace livebytes {
namespace {

struct JudgedPart {
  ChargePart part;
  Level level;
  std::string_view next_step;  // where no traced process or line accounts for it
  std::optional<View> view;    // that has its lines, unless its processes' own verdicts tell them
};

// Page cache is not among them, as the kernel drops it when it needs the room.
constexpr std::array kJudgedParts{
    JudgedPart{ChargePart::kAnonymous, Level::kAnonymous,
               "It may be in processes that are not traced, or in ever more of them: trace them all with --cgroup"},
    JudgedPart{ChargePart::kShared, Level::kShared,
               "Look for files that pile up in /dev/shm or another tmpfs, for open memfds, and in ipcs -m: livebytes "
               "inspect lists them",
               View::kShared},
    JudgedPart{
        ChargePart::kKernel, Level::kKernel,
        "Look for descriptors, threads and unread pipes or Unix sockets that pile up. If it is cached file names, the "
        "kernel can drop them",
        View::kKernel},
    JudgedPart{ChargePart::kSocket, Level::kSocket, "Look with ss -m for sockets that are not being read",
               View::kKernel},
};

struct Largest {
  const Subject* member = nullptr;
  double per_second = 0;
  double ended_gain = 0;  // of all the members that were there throughout, and are not rising now
};

Largest fastest_member(Members members, Level level, Samples span) {
  Largest largest;
  for (const Subject* member : members) {
    const std::vector<Sample> lows = member->course.lows(level);
    const auto first = std::ranges::lower_bound(lows, span.front().seconds, {}, &Sample::seconds);
    const auto end = std::ranges::upper_bound(first, lows.end(), span.back().seconds, {}, &Sample::seconds);
    const double rate = find_rise({first, end}).value_or(0);
    if (rate > largest.per_second) largest = {member, rate, largest.ended_gain};
    if (rate == 0 && first != end && first->seconds == span.front().seconds)
      largest.ended_gain += std::prev(end)->bytes - first->bytes;
  }
  return largest;
}

// The kernel keeps records of the files and pages that it caches, and drops them together.
bool may_serve_the_cache(const Course& course, const Trend& kernel) {
  const auto droppable = [&](std::size_t index) {
    return static_cast<double>(course.at(index).total_bytes) -
           static_cast<double>(course.at(index).lows[Level::kUnreclaimable]);
  };
  return kernel.gain < (droppable(course.size() - 1) - droppable(kernel.first)) / 3;
}

// A collector fills all the room that it has taken before it reuses any, which matters only if that cannot fit.
bool only_fills_its_heap(const Subject& member, const Cgroup& cgroup) {
  const std::optional<ManagedHeap>& heap = member.process->managed;
  if (!heap || !judge_process_growth(member, nullptr).empty()) return false;
  const std::uint64_t unfilled = heap->limit_bytes - std::min(heap->limit_bytes, heap->levels.resident_bytes);
  return !cgroup.limit_bytes || levels_of(cgroup)[Level::kUnreclaimable] + unfilled < *cgroup.limit_bytes;
}

struct PartVerdict {
  Finding part;
  std::vector<Finding> lines;
};

std::optional<PartVerdict> judge_part(const Subject& subject, const Cgroup& cgroup, Members members,
                                      const JudgedPart& judged) {
  const std::vector<Sample> lows = subject.course.lows(judged.level);
  const auto trend = find_growth(lows, least_unattributed_gain(lows.back().bytes));
  if (!trend || (judged.part == ChargePart::kKernel && may_serve_the_cache(subject.course, *trend)))
    return std::nullopt;
  const ChargePartInfo& part = info_of(judged.part);
  Finding finding{.kind = FindingKind::kCgroupGrowth,
                  .owner = subject.owner,
                  .message = fmt::format("its {} keeps growing, by {}", part.words, format_rate(trend->per_second)),
                  .basis = Basis::kUnattributed,
                  .part = std::string(part.name),
                  .bytes = cgroup.parts[judged.part],
                  .bytes_per_second = trend->per_second};
  const Largest largest = fastest_member(members, judged.level, Samples(lows).subspan(trend->first));
  // The processes' own figures are the finer, and tell sooner that a warm-up is over.
  const bool is_over = largest.per_second == 0 && largest.ended_gain > trend->gain / 2;
  if (is_over && judged.part == ChargePart::kAnonymous) return std::nullopt;
  const double share = std::min(largest.per_second / trend->per_second, 1.0);
  if (share > 0.5 && only_fills_its_heap(*largest.member, cgroup)) return std::nullopt;
  if (share >= 0.1) {
    finding.basis = Basis::kMeasured;
    finding.share = share;
    finding.message += fmt::format("; {} of that is in {}", format_share(share), title_of(*largest.member->process));
  }
  ChargedLines named;
  if (judged.view) named = name_charged_lines(subject, members, *judged.view, {judged.level, *trend});
  if (!named.findings.empty()) {
    finding.basis = named.findings.front().basis;
    finding.share = std::max(share, named.share);
    finding.message +=
        fmt::format("; {} makes {} of it", named.leader, format_share(named.findings.front().share.value_or(0)));
  }
  if (finding.share.value_or(0) < 0.5) {
    finding.message.append(". ").append(judged.next_step);
    const auto has_view = [&](const Subject* member) { return member->process->views.contains(View::kKernel); };
    if (judged.view == View::kKernel && !cgroup.views.contains(View::kKernel) &&
        std::ranges::none_of(members, has_view))
      finding.message += ". livebytes trace --view kernel names the line";
  }
  return PartVerdict{std::move(finding), std::move(named.findings)};
}

}  // namespace

std::optional<Duration> time_to_limit(const Cgroup& cgroup, const Course& course) {
  if (!cgroup.limit_bytes || cgroup.ended) return std::nullopt;
  const auto trend = find_growth(course.lows(Level::kUnreclaimable), kLeastGain);
  if (!trend) return std::nullopt;
  const std::uint64_t used = std::min(*cgroup.limit_bytes, levels_of(cgroup)[Level::kUnreclaimable]);
  return time_to_fill(static_cast<double>(*cgroup.limit_bytes - used), trend->per_second);
}

void tell_time_to_limit(const Cgroup& cgroup, Duration time, Finding& finding) {
  finding.time_to_limit = time;
  finding.message += fmt::format(". At the cgroup's rate, the memory limit of {} is reached in {}",
                                 format_bytes(cgroup.limit_bytes.value_or(0)), format_duration(time));
}

std::vector<Finding> judge_cgroup_growth(const Subject& subject, const Cgroup& cgroup, Members members) {
  std::vector<Finding> findings;
  if (subject.course.size() < kFewestSamples) return findings;
  const std::vector<Line> lines = lines_of(subject, 0);
  // Pages that replace older ones would pass for growth, so only the cgroup's own figure can prove theirs.
  const auto proves_growth = [](const Line& line) { return line.view != View::kShared && line.view != View::kCache; };
  for (const Culprit& culprit : find_growing_lines(subject, lines, proves_growth))
    findings.push_back(describe_culprit(subject, culprit, std::nullopt));
  // The whole kernel's total lacks its plain pages, so it adds nothing to the lines that have been found.
  if (members.empty() && cgroup.path == "/" && !findings.empty()) return findings;

  // One that holds livebytes holds its user's other work too, which matters only once it endangers the targets.
  constexpr Duration kDanger = std::chrono::hours(1);
  const bool tells_parts = !cgroup.holds_tracer || time_to_limit(cgroup, subject.course).value_or(kDanger) < kDanger;
  std::vector<PartVerdict> verdicts;
  double fastest = 0;
  for (const JudgedPart& part : kJudgedParts) {
    auto verdict = tells_parts || part.view ? judge_part(subject, cgroup, members, part) : std::nullopt;
    if (!verdict) continue;
    fastest = std::max(fastest, verdict->part.bytes_per_second.value_or(0));
    verdicts.push_back(std::move(*verdict));
  }
  std::ranges::stable_sort(verdicts, std::greater(),
                           [](const PartVerdict& verdict) { return verdict.part.bytes_per_second; });
  for (PartVerdict& verdict : verdicts) {
    // Page tables grow with any memory, but far more slowly.
    if (10 * verdict.part.bytes_per_second.value_or(0) <= fastest) break;
    std::ranges::move(verdict.lines, std::back_inserter(findings));
    if (tells_parts) findings.push_back(std::move(verdict.part));
  }
  return findings;
}

}  // namespace livebytes
