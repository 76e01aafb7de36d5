#include "verdicts/lines.h"

#include <algorithm>
#include <map>

namespace livebytes {

double Line::freed_bytes() const {
  double bytes = 0;
  for (const History::Series* row : rows) bytes += static_cast<double>(freed_by(row->stack));
  return bytes;
}

bool Line::is_estimated() const {
  return std::ranges::any_of(rows, [](const History::Series* row) { return row->stack.estimated; });
}

double Line::cost_per_byte() const {
  // glibc's: a header, rounding, and a least size.
  constexpr double kOverhead = 16;
  constexpr double kLeastBlock = 32;
  double bytes = 0;
  double blocks = 0;
  for (const History::Series* row : rows) {
    bytes += static_cast<double>(row->stack.live_bytes);
    blocks += static_cast<double>(row->stack.live_count);
  }
  if (view != View::kHeap || bytes == 0) return 1;
  return std::max(bytes + blocks * kOverhead, blocks * kLeastBlock) / bytes;
}

const Stack& Line::leading_row(const Course& course, std::size_t first) const {
  const auto gain = [&](const History::Series* row) {
    return std::pair(static_cast<double>(row->bytes_at(course.point_at(course.size() - 1))) -
                         static_cast<double>(row->bytes_at(course.point_at(first))),
                     row->stack.id);
  };
  return std::ranges::max(rows, {}, gain)->stack;
}

std::vector<Line> lines_of(const Subject& subject, std::size_t first, bool (*is_wanted)(View)) {
  std::map<std::tuple<const std::string*, View, bool, bool>, std::vector<const History::Series*>> groups;
  for (const History::Series* series : subject.series) {
    const Stack& stack = series->stack;
    if (series->changes.empty() || series->changes.back().point <= subject.course.point_at(first) ||
        is_copy_on_write(stack) || !is_wanted(stack.view))
      continue;
    groups[{subject.named(stack).line, stack.view, is_on_device(stack), subject.hides(stack)}].push_back(series);
  }
  std::vector<Line> lines;
  lines.reserve(groups.size());
  for (auto& [key, rows] : groups) {
    const auto& [name, view, on_device, hidden] = key;
    std::vector<Sample> samples = subject.course.sum(rows);
    lines.push_back({view, *name, on_device, hidden, std::move(rows), std::move(samples)});
  }
  std::ranges::sort(lines, {}, [](const Line& line) {
    return std::tie(line.view->growth_rank, line.view, line.name, line.on_device, line.hidden);
  });
  return lines;
}

std::optional<double> most_turnover_in(const Line& line, const Subject& subject, std::size_t first) {
  constexpr double kFewestBlocks = 4;
  if (subject.process ? has_whole_tables(*subject.process) : !line.view->outside_rss) return 0;
  if (!subject.process || line.view->outside_rss) return std::nullopt;
  // Unmappings are not counted, nor are the ends of objects that only a census tells of.
  if (!subject.process->unknown_frees || line.view == View::kMapped ||
      (line.view == View::kPython && line.is_estimated()))
    return std::nullopt;
  double blocks = 0;
  for (const History::Series* row : line.rows) blocks += static_cast<double>(row->stack.live_count);
  const double gained = blocks * (1 - line.samples[first].bytes / std::max(line.live_bytes(), 1.0));
  const bool by_runtime = line.on_device || line.view == View::kPinned;
  const auto count = by_runtime ? &History::OwnerSample::unknown_device_frees : &History::OwnerSample::unknown_frees;
  const double freed = subject.course.gain_since(first, count);
  // A block that is made ever larger may replace any number.
  if (gained < kFewestBlocks) return freed == 0 ? std::optional(0.0) : std::nullopt;
  return freed / gained;
}

bool may_hold_freed_blocks(const Line& line, const Subject& subject) {
  return subject.misses_kernel_frees && line.view == View::kKernel && line.freed_bytes() > line.live_bytes() / 20;
}

bool outweighs_frees(const Line& line, const Subject& subject, double gain) {
  // Such a sawtooth gains no more in all than it frees in one interval.
  const Course& course = subject.course;
  const double now = course.seconds_at(course.size() - 1);
  const double interval = now - course.seconds_at(course.size() - 2);
  const double seen_for = now - (subject.process ? to_seconds(subject.process->seen_since) : 0);
  return gain > 2 * line.freed_bytes() * interval / std::max(seen_for, interval);
}

}  // namespace livebytes
