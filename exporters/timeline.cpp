#include "exporters/timeline.h"

#include <numeric>
#include <set>

#include "model/history.h"

namespace livebytes {
namespace {

void add_past_totals(Timeline& timeline, const History& history) {
  const std::size_t past = timeline.times.size() - 1;
  // Adding steps and summing them once costs a pass over the changes, not one over every point of every stack.
  for (const auto& [id, series] : history.series()) {
    const auto track = timeline.tracks.find(series.stack.process);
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

}  // namespace

Timeline timeline_of(const Snapshot& snapshot) {
  Timeline timeline;
  std::set<ProcessId> ended;
  for (const Process& process : snapshot.processes) timeline.tracks[process.id];
  if (snapshot.history) {
    for (const History::Point& point : snapshot.history->points()) {
      if (point.time >= snapshot.elapsed) break;
      timeline.times.push_back(point.time);
      for (const History::ProcessSample& sample : point.processes) {
        const auto track = timeline.tracks.find(sample.id);
        if (track == timeline.tracks.end() || ended.contains(sample.id)) continue;
        track->second.rss.resize(timeline.times.size());
        track->second.rss.back() = sample.rss_bytes;
        if (!sample.running) ended.insert(sample.id);
      }
    }
  }
  timeline.times.push_back(snapshot.elapsed);
  if (snapshot.history) add_past_totals(timeline, *snapshot.history);

  for (const Process& process : snapshot.processes) {
    Timeline::Track& track = timeline.tracks[process.id];
    track.rss.resize(timeline.times.size());
    if (!ended.contains(process.id)) track.rss.back() = process.rss_bytes;
  }
  for (const Stack& stack : snapshot.stacks) {
    std::vector<std::uint64_t>& totals = timeline.tracks[stack.process].views[stack.view];
    totals.resize(timeline.times.size());
    totals.back() += stack.live_bytes;
  }
  return timeline;
}

}  // namespace livebytes
