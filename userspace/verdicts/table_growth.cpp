#include "verdicts/table_growth.h"

#include <algorithm>

#include "verdicts/stack_signs.h"

namespace livebytes {
namespace {

// A sampled figure moves in large steps by chance.
constexpr double kLeastEstimatedGain = 2 << 20;
constexpr double kMostlyTurnover = 0.7;

// Bytes a second that the other lines of its table lose, as a queue does that is worked into a list of results.
double drained_beside(const Culprit& culprit, std::span<const Line> lines) {
  // It may have been filled just as the span began.
  const std::size_t recent = (culprit.line->samples.size() - culprit.first) / 2 + 1;
  double per_second = 0;
  for (const Line& line : lines) {
    if (line.view == culprit.line->view) per_second += find_fall(Samples(line.samples).last(recent)).value_or(0);
  }
  return per_second;
}

}  // namespace

std::vector<Culprit> find_growing_lines(const Subject& subject, std::span<const Line> lines,
                                        const std::function<bool(const Line&)>& wanted) {
  constexpr std::size_t kMostLines = 10;
  const Process* process = subject.process;
  const std::size_t probed_from = process ? subject.course.probed_from(process->seen_since) : 0;
  std::vector<Culprit> found;
  for (const Line& line : lines) {
    if (line.hidden || !wanted(line) || may_hold_freed_blocks(line, subject)) continue;
    const std::size_t start = line.view->pauses ? probed_from : 0;
    const auto trend =
        find_growth(Samples(line.samples).subspan(start), line.is_estimated() ? kLeastEstimatedGain : kLeastGain);
    if (!trend || !outweighs_frees(line, subject, trend->gain)) continue;
    const std::size_t first = start + trend->first;
    const bool is_known =
        std::ranges::any_of(found, [&](const Culprit& other) { return other.line->name == line.name; });
    const std::optional<double> turnover = most_turnover_in(line, subject, first);
    const Basis basis = turnover.value_or(1) <= kSlightTurnover ? Basis::kMeasured : Basis::kInferred;
    if (!is_known && turnover.value_or(0) < kMostlyTurnover &&
        !refills_a_pool(line.leading_row(subject.course, first), subject.names) &&
        !serves_the_page_cache(line.leading_row(subject.course, first)))
      found.push_back({&line, first, trend->per_second, basis});
  }
  std::ranges::stable_sort(found, std::greater(), &Culprit::per_second);
  found.resize(std::min(found.size(), kMostLines));
  // What grows ten times slower than the worst is a distraction.
  std::erase_if(found, [&, worst = found.empty() ? 0 : found.front().per_second](const Culprit& culprit) {
    return culprit.per_second < worst / 10 || drained_beside(culprit, lines) > culprit.per_second / 2;
  });
  return found;
}

}  // namespace livebytes
