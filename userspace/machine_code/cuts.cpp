#include "machine_code/cuts.h"

#include <algorithm>
#include <deque>

#include "machine_code/min_cut.h"

namespace livebytes {
namespace {

constexpr int kMostCalls = 5;

// The fewest calls on a path from `starts` to each node, counting the node's own.
std::vector<int> count_calls(const FlowGraph& graph, const NodeSet& starts, std::vector<NodeId> Node::*direction,
                             const NodeSet& avoided) {
  std::vector<int> calls(graph.size(), kMostCalls);
  std::deque<NodeId> pending;
  const auto reach = [&](NodeId id, int before) {
    const int count = before + (graph[id].is_call() || graph[id].is_tail_call());
    if (avoided[id] || count >= calls[id]) return;
    calls[id] = count;
    pending.push_back(id);
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (starts[id]) reach(id, 0);
  }
  for (; !pending.empty(); pending.pop_front()) {
    for (const NodeId other : graph[pending.front()].*direction) reach(other, calls[pending.front()]);
  }
  return calls;
}

// A node is two vertices, and the edge between them is its probe.
MinCut::Vertex before(NodeId id) { return 2 * id; }
MinCut::Vertex after(NodeId id) { return 2 * id + 1; }

MinCut network_of(const Prices& prices) {
  MinCut network(2 * prices.size());
  for (NodeId id = 0; id < prices.size(); ++id)
    network.add_edge(before(id), after(id), prices[id].value_or(MinCut::kUncuttable));
  return network;
}

}  // namespace

std::vector<std::int64_t> guess_frequencies(const FlowGraph& graph, const NodeSet& failing) {
  const std::vector<int> earlier = count_calls(graph, only_node(graph, graph.entry), &Node::next, failing);
  const std::vector<int> later = count_calls(graph, ends_of(graph), &Node::previous, failing);
  std::vector<std::int64_t> frequencies(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id)
    frequencies[id] = std::int64_t{1} << 4 * (kMostCalls - std::min(earlier[id] + later[id], kMostCalls));
  return frequencies;
}

std::int64_t price_of_probe(const Instruction& instruction, std::int64_t frequency) {
  return frequency * (instruction.probing == Probing::kEmulated ? 2 : 7);
}

std::optional<NodeSet> choose_final_nodes(const FlowGraph& graph, const NodeSet& settled, const NodeSet& ignored,
                                          const Prices& prices) {
  MinCut network = network_of(prices);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (ignored[id]) continue;
    if (!settled[id] || id == graph.entry || graph[id].entered_blindly) network.add_edge(network.source(), before(id));
    if (settled[id] && !graph[id].instruction) network.add_edge(before(id), network.sink());
    for (const NodeId next : graph[id].next) {
      if (ignored[next] || !settled[next]) continue;
      network.add_edge(after(id), before(next));
      // So that no path leaves the final nodes again.
      network.add_edge(before(next), before(id));
    }
  }
  const auto on_sink_side = network.solve(MinCut::Nearest::kSink);
  if (!on_sink_side) return std::nullopt;
  return nodes_where(graph, [&](NodeId id) { return (*on_sink_side)[before(id)]; });
}

std::optional<NodeSet> choose_nodes_before(const FlowGraph& graph, const NodeSet& needy, const Prices& prices,
                                           const EdgeTest& may_follow) {
  MinCut network = network_of(prices);
  network.add_edge(network.source(), before(graph.entry));
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (needy[id]) network.add_edge(after(id), network.sink());
    for (std::size_t edge = 0; edge < graph[id].next.size(); ++edge) {
      if (may_follow(id, edge)) network.add_edge(after(id), before(graph[id].next[edge]));
    }
  }
  const auto on_sink_side = network.solve(MinCut::Nearest::kSource);
  if (!on_sink_side) return std::nullopt;
  return nodes_where(graph, [&](NodeId id) { return !(*on_sink_side)[before(id)] && (*on_sink_side)[after(id)]; });
}

}  // namespace livebytes
