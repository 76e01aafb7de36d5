#include "analysis/timeline.h"

#include <numeric>
#include <set>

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

}  // namespace

Timeline timeline_of(const Snapshot& snapshot) {
  Timeline timeline;
  std::set<Owner> ended;
  std::vector<History::OwnerSample> latest;
  latest.reserve(snapshot.processes.size() + snapshot.cgroups.size());
  for (const Process& process : snapshot.processes) latest.push_back(History::sample_of(process));
  for (const Cgroup& cgroup : snapshot.cgroups) {
    if (!cgroup.views.empty()) latest.push_back(History::sample_of(cgroup));
  }
  for (const History::OwnerSample& sample : latest) timeline.tracks[sample.owner];
  if (snapshot.history) {
    for (const History::Point& point : snapshot.history->points()) {
      if (point.time >= snapshot.elapsed) break;
      timeline.times.push_back(point.time);
      for (const History::OwnerSample& sample : point.owners) {
        const auto track = timeline.tracks.find(sample.owner);
        if (track == timeline.tracks.end() || ended.contains(sample.owner)) continue;
        track->second.rss.resize(timeline.times.size());
        track->second.rss.back() = sample.total_bytes;
        if (!sample.running) ended.insert(sample.owner);
      }
    }
  }
  timeline.times.push_back(snapshot.elapsed);
  if (snapshot.history) add_past_totals(timeline, *snapshot.history);

  for (const History::OwnerSample& sample : latest) {
    Timeline::Track& track = timeline.tracks[sample.owner];
    track.rss.resize(timeline.times.size());
    if (!ended.contains(sample.owner)) track.rss.back() = sample.total_bytes;
  }
  for (const Stack& stack : snapshot.stacks) {
    std::vector<std::uint64_t>& totals = timeline.tracks[stack.owner].views[stack.view];
    totals.resize(timeline.times.size());
    totals.back() += stack.live_bytes;
  }
  return timeline;
}

}  // namespace livebytes
