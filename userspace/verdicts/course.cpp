#include "verdicts/course.h"

#include <algorithm>

namespace livebytes {

Course::Course(const History& history, const Owner& owner, const Levels& now) {
  const std::vector<History::Point>& points = history.points();
  for (std::uint32_t point = 0; point < points.size(); ++point) {
    const History::OwnerSample* sample = points[point].find(owner);
    // A process has no figures until it is first measured.
    if (sample == nullptr || (entries_.empty() && sample->total_bytes == 0)) continue;
    if (!entries_.empty() && entries_.back().point + 1 == point)
      entries_.back().lows = (sample->watched ? sample : entries_.back().sample)->lows;
    // An ended process keeps its last figures, which would look like a rise that has ended.
    if (!sample->running) continue;
    // A cgroup can be used again.
    if (!entries_.empty() && entries_.back().point + 1 != point) entries_.clear();
    // The last snapshot comes whenever the trace is stopped. Just after another, it would look like a pause.
    const Duration time = points[point].time;
    const std::size_t count = entries_.size();
    const bool is_early = count >= 2 && point + 1 == points.size() &&
                          time - entries_[count - 1].time < (entries_[count - 1].time - entries_[count - 2].time) / 2;
    if (is_early || (count != 0 && time <= entries_.back().time)) entries_.pop_back();
    entries_.push_back({point, time, sample, now});
  }
}

Course Course::first(std::size_t count) const {
  Course earlier = *this;
  earlier.entries_.resize(std::min(count, size()));
  return earlier;
}

Course Course::where(const std::function<bool(std::size_t)>& is_kept) const {
  Course some = first(0);
  for (std::size_t index = 0; index < size(); ++index) {
    if (is_kept(index)) some.entries_.push_back(entries_[index]);
  }
  return some;
}

Course Course::outside_managed_heap() const {
  Course outside = where([this](std::size_t index) { return at(index).managed != nullptr; });
  for (Entry& entry : outside.entries_) entry.lows[Level::kAnonymous] = entry.sample->managed->native_bytes;
  return outside;
}

std::size_t Course::count_until(Duration time) const {
  return std::ranges::upper_bound(entries_, time, {}, &Entry::time) - entries_.begin();
}

std::size_t Course::probed_from(Duration seen_since) const {
  std::size_t first = size();
  while (first > 0 && entries_[first - 1].sample->continuous && entries_[first - 1].time >= seen_since) --first;
  return first;
}

std::vector<Sample> Course::blank_samples() const {
  std::vector<Sample> samples;
  samples.reserve(size());
  for (const Entry& entry : entries_)
    samples.push_back({to_seconds(entry.time), static_cast<double>(entry.sample->steps)});
  return samples;
}

std::vector<Sample> Course::lows(Level level) const {
  std::vector<Sample> samples = blank_samples();
  for (std::size_t index = 0; index < size(); ++index)
    samples[index].bytes = static_cast<double>(entries_[index].lows[level]);
  return samples;
}

std::vector<Sample> Course::sum(std::span<const History::Series* const> rows) const {
  // Adding up the changes costs a pass over them, not one over every point of every row.
  std::vector<Sample> samples = blank_samples();
  for (const History::Series* row : rows) {
    double before = 0;
    for (const auto& [point, bytes] : row->changes) {
      const auto entry = std::ranges::lower_bound(entries_, point, {}, &Entry::point);
      if (entry == entries_.end()) break;
      samples[entry - entries_.begin()].bytes += static_cast<double>(bytes) - before;
      before = static_cast<double>(bytes);
    }
  }
  for (std::size_t index = 1; index < size(); ++index) samples[index].bytes += samples[index - 1].bytes;
  return samples;
}

}  // namespace livebytes
