#include "model/history.h"

#include <algorithm>
#include <numeric>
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

std::vector<std::uint32_t> History::Thinner::make_room(std::span<const Duration> times) {
  std::vector<std::uint32_t> kept(times.size());
  std::iota(kept.begin(), kept.end(), 0);
  if (times.size() <= kRecentPoints) return kept;
  const std::size_t leaving = times.size() - kRecentPoints;  // it is no longer one of the recent ones
  if (times[leaving] - times[leaving - 1] < spacing_) {
    kept.erase(kept.begin() + static_cast<std::ptrdiff_t>(leaving));
  } else if (times.size() >= kMostPoints) {
    std::erase_if(kept, [&](std::uint32_t point) { return point <= leaving && point % 2 != 0; });
    // A little less than they are apart, as snapshots never come quite on time.
    spacing_ = (times[leaving] - times.front()) / static_cast<std::int64_t>(leaving / 2) / 10 * 9;
  }
  return kept;
}

History::OwnerSample History::sample_of(const Process& process) {
  return {.owner = process.id,
          .total_bytes = process.rss_bytes,
          .anonymous_bytes = process.anonymous_bytes,
          .writable_bytes = process.writable_bytes,
          .heap_allocated_bytes = process.heap_allocated_bytes,
          .unknown_frees = process.unknown_frees.value_or(0),
          .unknown_device_frees = process.unknown_device_frees.value_or(0),
          .steps = process.steps,
          .lows = process.lows.value_or(levels_of(process)),
          .managed = process.managed ? std::make_shared<ManagedLevels>(process.managed->levels) : nullptr,
          .threads = process.threads,
          .mappings = process.mappings,
          .mappings_as_of = process.mappings_as_of,
          .watched = process.lows.has_value(),
          .running = !process.exit,
          .continuous = process.mode == Mode::kContinuous};
}

History::OwnerSample History::sample_of(const Cgroup& cgroup) {
  return {.owner = cgroup.id,
          .total_bytes = cgroup.usage_bytes,
          .lows = cgroup.lows.value_or(levels_of(cgroup)),
          .watched = cgroup.lows.has_value(),
          .running = !cgroup.ended};
}

const History::OwnerSample* History::Point::find(const Owner& owner) const {
  const auto found = std::ranges::lower_bound(owners, owner, {}, &OwnerSample::owner);
  return found == owners.end() || found->owner != owner ? nullptr : &*found;
}

void History::Point::take_lows_of(const Point& earlier) {
  for (OwnerSample& sample : owners) {
    if (const OwnerSample* before = earlier.find(sample.owner)) keep_lower(sample.lows, before->lows);
  }
}

void History::add(const Snapshot& snapshot) {
  std::vector<Duration> times(points_.size());
  std::ranges::transform(points_, times.begin(), &Point::time);
  if (const auto kept = thinner_.make_room(times); kept.size() != points_.size()) keep_points(kept);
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
  // For each point, the position among those that stay of the first that is no earlier.
  std::vector<std::uint32_t> places(points_.size());
  for (std::uint32_t point = 0; point < points_.size(); ++point)
    places[point] = static_cast<std::uint32_t>(std::ranges::lower_bound(kept, point) - kept.begin());
  for (std::size_t point = 1; point < points_.size(); ++point) {
    if (places[point] != 0 && places[point] == places[point - 1]) points_[point].take_lows_of(points_[point - 1]);
  }
  std::vector<Point> points;
  points.reserve(kMostPoints);
  for (const std::uint32_t point : kept) points.push_back(std::move(points_[point]));
  points_ = std::move(points);

  std::vector<Change> former;
  for (auto& [id, series] : series_) {
    former.assign(series.changes.begin(), series.changes.end());
    series.changes.clear();
    for (const Change& change : former) {
      if (places[change.point] < kept.size()) series.record(places[change.point], change.live_bytes);
    }
  }
}

}  // namespace livebytes
