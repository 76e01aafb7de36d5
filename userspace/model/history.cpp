#include "model/history.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace livebytes {
namespace {

constexpr std::size_t kWindowsKept = 8;

}  // namespace

void History::Series::record(std::uint32_t point, std::uint64_t bytes) {
  if (!changes.empty() && changes.back().point == point) changes.pop_back();
  if (bytes != (changes.empty() ? 0 : changes.back().live_bytes)) changes.push_back({point, bytes});
}

std::uint64_t History::Series::bytes_at(std::size_t point) const {
  const auto after =
      std::partition_point(changes.begin(), changes.end(), [&](const Change& change) { return change.point <= point; });
  return after == changes.begin() ? 0 : std::prev(after)->live_bytes;
}

void History::add(const Snapshot& snapshot) {
  if (points_.size() == kMostPoints) {
    std::vector<std::uint32_t> kept;
    for (std::uint32_t point = 0; point < kMostPoints; point += 2) kept.push_back(point);
    keep_points(kept);
    // A little less than they are apart, as snapshots never come quite on time.
    spacing_ = (points_.back().time - points_.front().time) / points_.size() * 9 / 10;
  }
  if (points_.size() >= 2 && points_.back().time - points_[points_.size() - 2].time < spacing_) points_.pop_back();
  const auto index = static_cast<std::uint32_t>(points_.size());
  Point& point = points_.emplace_back(Point{snapshot.elapsed});
  for (const Process& process : snapshot.processes) point.owners.push_back(sample_of(process));
  for (const Cgroup& cgroup : snapshot.cgroups) point.owners.push_back(sample_of(cgroup));
  std::unordered_set<Owner> present;
  for (const OwnerSample& sample : point.owners) present.insert(sample.owner);

  std::erase_if(windows_, [&](const auto& entry) { return !present.contains(entry.first); });
  for (const Window& window : snapshot.windows) {
    std::vector<Window>& windows = windows_[window.process];
    if (!windows.empty() && windows.back().start == window.start) continue;
    if (windows.size() == kWindowsKept) windows.erase(windows.begin());
    windows.push_back(window);
  }

  for (auto& [id, series] : series_) series.stack.live_bytes = series.stack.live_count = 0;
  for (const Stack& stack : snapshot.stacks) {
    if (stack.live_bytes != 0) series_[stack.id].stack = stack;
  }
  for (auto next = series_.begin(); next != series_.end();) {
    Series& series = next->second;
    series.record(index, series.stack.live_bytes);
    next = series.changes.empty() || !present.contains(series.stack.owner) ? series_.erase(next) : std::next(next);
  }
}

void History::forget_before(Duration time) {
  std::vector<std::uint32_t> kept;
  for (std::uint32_t point = 0; point < points_.size(); ++point) {
    if (points_[point].time >= time) kept.push_back(point);
  }
  if (kept.size() != points_.size()) keep_points(kept);
}

void History::keep_points(const std::vector<std::uint32_t>& kept) {
  std::vector<Point> points;
  points.reserve(kMostPoints);
  for (const std::uint32_t point : kept) points.push_back(std::move(points_[point]));
  points_ = std::move(points);
  for (auto& [id, series] : series_) {
    for (const Change& change : std::exchange(series.changes, {})) {
      const auto place = std::lower_bound(kept.begin(), kept.end(), change.point);
      if (place != kept.end()) series.record(static_cast<std::uint32_t>(place - kept.begin()), change.live_bytes);
    }
  }
}

}  // namespace livebytes
