#include "analysis/timeline.h"

#include <algorithm>
#include <numeric>

#include "model/history.h"

namespace livebytes {
namespace {

void add_past_totals(Timeline& timeline, const History& history) {
  const std::size_t past = timeline.times.size() - 1;
  // Adding steps and summing them once costs a pass over the changes, not one over every point of every stack.
  for (const auto& [id, series] : history.series()) {
    const auto track = timeline.tracks.find(series.stack.owner);
    if (track == timeline.tracks.end()) continue;
    std::vector<std::uint64_t>& steps = track->second.views[series.stack.view];
    steps.resize(past + 1);
    std::uint64_t before = 0;
    for (const History::Change& change : series.changes) {
      if (change.point >= past) break;
      steps[change.point] += change.live_bytes - before;  // a fall wraps around, and so does the sum
      before = change.live_bytes;
    }
  }
  for (auto& [id, track] : timeline.tracks) {
    for (auto& [view, steps] : track.views) std::partial_sum(steps.begin(), steps.end() - 1, steps.begin());
  }
}

void add_rss(Timeline& timeline, const Snapshot& snapshot, const History::Point& point) {
  const std::size_t index = timeline.times.size();
  timeline.times.push_back(point.time);
  for (const History::OwnerSample& sample : point.owners) {
    const auto found = timeline.tracks.find(sample.owner);
    if (found == timeline.tracks.end()) continue;
    Timeline::Track& track = found->second;
    const Process* process = snapshot.process_of(sample.owner);
    if (process && process->is_past && !sample.running) track.end = std::min(track.end, index);
    track.rss.resize(index + 1);
    if (index < track.end) track.rss.back() = sample.total_bytes;
  }
}

}  // namespace

Timeline timeline_of(const Snapshot& snapshot) {
  History::Point latest{snapshot.elapsed};
  for (const Process& process : snapshot.processes) latest.owners.push_back(History::sample_of(process));
  for (const Cgroup& cgroup : snapshot.cgroups) {
    if (!cgroup.views.empty()) latest.owners.push_back(History::sample_of(cgroup));
  }
  Timeline timeline;
  for (const History::OwnerSample& sample : latest.owners) timeline.tracks[sample.owner].end = SIZE_MAX;
  if (snapshot.history) {
    for (const History::Point& point : snapshot.history->points()) {
      if (point.time >= snapshot.elapsed) break;
      add_rss(timeline, snapshot, point);
    }
  }
  add_rss(timeline, snapshot, latest);
  if (snapshot.history) add_past_totals(timeline, *snapshot.history);
  for (const Stack& stack : snapshot.stacks) {
    std::vector<std::uint64_t>& totals = timeline.tracks[stack.owner].views[stack.view];
    totals.resize(timeline.times.size());
    totals.back() += stack.live_bytes;
  }
  for (auto& [owner, track] : timeline.tracks) {
    track.rss.resize(timeline.times.size());
    track.end = std::min(snapshot.process_of(owner) ? track.end : SIZE_MAX, timeline.times.size());
    for (auto& [view, totals] : track.views) std::ranges::fill(std::span(totals).subspan(track.end), 0);
  }
  return timeline;
}

}  // namespace livebytes
