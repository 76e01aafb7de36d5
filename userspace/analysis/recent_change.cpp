#include "analysis/recent_change.h"

#include <algorithm>

namespace livebytes {

RecentChange::RecentChange(const Snapshot& snapshot) : history_(snapshot.history.get()) {
  // A peak lies off the history.
  if (history_ == nullptr || history_->points().empty() || snapshot.peak_of) return;
  const std::vector<History::Point>& points = history_->points();
  const Duration since = snapshot.elapsed - std::min<Duration>(std::chrono::minutes(1), snapshot.elapsed / 2);
  while (point_ + 2 < points.size() && points[point_ + 1].time <= since) ++point_;
  span_ = std::max(snapshot.elapsed - points[point_].time, Duration());
}

std::int64_t RecentChange::of(const Stack& stack) const {
  if (span_ == Duration()) return 0;
  const auto series = history_->series().find(stack.id);
  return static_cast<std::int64_t>(stack.live_bytes -
                                   (series == history_->series().end() ? 0 : series->second.bytes_at(point_)));
}

std::int64_t RecentChange::lost_with(const Stack& stack) const {
  const History::OwnerSample* then = span_ == Duration() ? nullptr : history_->points()[point_].find(stack.owner);
  return then && then->running ? static_cast<std::int64_t>(of(stack) - stack.live_bytes) : 0;
}

std::int64_t RecentChange::of(const Process& process) const {
  if (span_ == Duration()) return 0;
  for (const History::Point& point : std::span(history_->points()).subspan(point_)) {
    if (const History::OwnerSample* then = point.find(process.id))
      return static_cast<std::int64_t>(process.rss_bytes - then->total_bytes);
  }
  return 0;
}

}  // namespace livebytes
