#include "verdicts/mapping_growth.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "model/finding_topics.h"
#include "verdicts/stack_signs.h"
#include "verdicts/wording.h"

namespace livebytes {
namespace {

constexpr double kLeastMappings = 24;
// With fewer, no line can be seen to rise.
constexpr std::size_t kFewestCounts = 4;
constexpr double kFairPartOfMappings = 0.3;
// Allocators and runtimes also add mappings as they grow, which other verdicts tell.
constexpr Duration kTimeOfConcern = std::chrono::hours(24);

// Each thread's stack has a guard beside it.
double mappings_per_byte(const Line& line, const Stack& row) {
  double count = 0;
  double bytes = 0;
  for (const History::Series* series : line.rows) {
    count += static_cast<double>(series->stack.live_count);
    bytes += static_cast<double>(series->stack.live_bytes);
  }
  return (starts_a_thread(*row.frames) ? 2 : 1) * count / std::max(bytes, 1.0);
}

std::string format_pace(double per_second) {
  return per_second < 1 ? fmt::format("{:.0f} an hour", per_second * 3600) : fmt::format("{:.0f} a second", per_second);
}

Duration time_to_most_mappings(const Process& process, double per_second) {
  return time_to_fill(process.most_mappings - std::min(process.mappings, process.most_mappings), per_second);
}

std::string tell_count(const Process& process, double per_second) {
  if (process.most_mappings == 0) return fmt::format(". The process has {} mappings", format_count(process.mappings));
  return fmt::format(". The process has {} of the {} mappings that vm.max_map_count allows, and reaches that in {}",
                     format_count(process.mappings), format_count(process.most_mappings),
                     format_duration(time_to_most_mappings(process, per_second)));
}

Finding describe_mappings(const Subject& subject, const Culprit& culprit, const Stack& row, double per_second) {
  const std::string what = starts_a_thread(*row.frames) ? "threads' stacks" : "mappings";
  return {.kind = FindingKind::kGrowth,
          .owner = subject.owner,
          .message = fmt::format("{} keeps growing, by {} in {} that are not unmapped{}", culprit.line->name,
                                 format_pace(per_second), what, tell_label(row)),
          .stacks = {{"allocated", {*row.frames}}},
          .basis = culprit.basis,
          .part = kMappingsPart,
          .share = culprit.share,
          .view = View::kMappings,
          .bytes = static_cast<std::uint64_t>(culprit.line->live_bytes()),
          .bytes_per_second = culprit.per_second};
}

// A snapshot that repeats an old count would look like a pause, and its lines still have what has been unmapped since.
Course newly_counted(const Course& course) {
  return course.where([&](std::size_t index) {
    const History::OwnerSample& sample = course.at(index);
    if (sample.mappings == 0) return false;
    return index == 0 || !sample.mappings_as_of || to_seconds(*sample.mappings_as_of) > course.seconds_at(index - 1);
  });
}

std::optional<Trend> find_growing_count(const Course& counted, std::size_t snapshots) {
  std::vector<Sample> counts = counted.blank_samples();
  for (std::size_t index = 0; index < counts.size(); ++index) counts[index].bytes = counted.at(index).mappings;
  // Counts that take long are far apart, so a few must do.
  const bool are_sparse =
      counts.size() >= kFewestCounts && counts.size() < kFewestSamples && snapshots >= kFewestSamples;
  return are_sparse ? find_sparse_growth(counts, kLeastMappings) : find_growth(counts, kLeastMappings);
}

}  // namespace

void judge_mappings(const Subject& whole, std::vector<Finding>& findings) {
  const Process& process = *whole.process;
  if (process.mappings == 0) return;
  Subject subject = whole;
  subject.course = newly_counted(whole.course);
  const auto trend = find_growing_count(subject.course, whole.course.size());
  if (!trend) return;

  const std::string count = tell_count(process, trend->per_second);
  bool is_told = false;
  for (const Line& line : lines_of(subject, trend->first)) {
    const auto rate =
        line.view == View::kMappings ? find_rise(Samples(line.samples).subspan(trend->first)) : std::nullopt;
    if (!rate) continue;
    const Stack& row = line.leading_row(subject.course, trend->first);
    const double per_second = *rate * mappings_per_byte(line, row);
    const double share = per_second / trend->per_second;
    // A line that outruns the total is replacing mappings from before the trace.
    if (share < kFairPartOfMappings || share > 2) continue;
    is_told = true;
    if (line.hidden) continue;
    auto known = std::ranges::find_if(
        findings, [&](const Finding& finding) { return finding.message.starts_with(line.name + " "); });
    if (known == findings.end()) {
      const Culprit culprit{&line, trend->first, *rate, Basis::kMeasured, std::min(share, 1.0)};
      known = findings.insert(known, describe_mappings(subject, culprit, row, per_second));
    }
    known->message += count;
  }
  if (is_told || !findings.empty() || time_to_most_mappings(process, trend->per_second) > kTimeOfConcern ||
      trend->gain < 10 * kLeastMappings)
    return;
  findings.push_back(
      {.kind = FindingKind::kGrowth,
       .owner = subject.owner,
       .message = fmt::format("its mappings keep growing, by {}; no line is known to make them. Look for "
                              "what gains in /proc/{}/maps{}",
                              format_pace(trend->per_second), process.pid, count),
       .basis = Basis::kUnattributed,
       .part = kMappingsPart});
}

}  // namespace livebytes
