#include "machine_code/min_cut.h"

#include <algorithm>

namespace livebytes {

void MinCut::add_edge(Vertex from, Vertex to, std::int64_t cost) {
  edges_of_[from].push_back(edges_.size());
  edges_.push_back({to, cost});
  edges_of_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

std::vector<std::optional<std::size_t>> MinCut::search(Vertex start, bool backwards) const {
  std::vector<std::optional<std::size_t>> came_by(edges_of_.size());
  came_by[start] = 0;
  std::vector<Vertex> queue{start};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const std::size_t edge : edges_of_[queue[next]]) {
      const Vertex to = edges_[edge].to;
      if (came_by[to] || edges_[backwards ? edge ^ 1 : edge].room == 0) continue;
      came_by[to] = edge;
      queue.push_back(to);
    }
  }
  return came_by;
}

// Edmonds and Karp's method: fill the shortest path that has room, until there is none.
std::optional<std::vector<bool>> MinCut::solve(Nearest nearest) {
  constexpr std::size_t kMostEdgeVisits = 50'000'000;
  for (std::size_t visits = 0;; visits += edges_.size()) {
    const auto came_by = search(source(), false);
    if (!came_by[sink()]) break;
    std::vector<std::size_t> path;
    for (Vertex at = sink(); at != source(); at = edges_[path.back() ^ 1].to) path.push_back(came_by[at].value_or(0));
    std::int64_t flow = kUncuttable;
    for (const std::size_t edge : path) flow = std::min(flow, edges_[edge].room);
    if (flow > kUncuttable / 2 || visits > kMostEdgeVisits) return std::nullopt;
    for (const std::size_t edge : path) {
      edges_[edge].room -= flow;
      edges_[edge ^ 1].room += flow;
    }
  }
  const bool from_sink = nearest == Nearest::kSink;
  std::vector<bool> on_sink_side;
  for (const auto& edge : search(from_sink ? sink() : source(), from_sink))
    on_sink_side.push_back(edge.has_value() == from_sink);
  return on_sink_side;
}

}  // namespace livebytes
