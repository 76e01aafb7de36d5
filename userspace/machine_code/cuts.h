// Chooses the instructions that catch every path of some kind, at the least expected cost.
#pragma once

#include "machine_code/flow_graph.h"

namespace livebytes {

// What a probe on each node would cost, in no unit. Unset where none can go.
using Prices = std::vector<std::optional<std::int64_t>>;

// How often each node is likely to run. Allocators make no call on their fast paths, and one more on each slower one;
// and they seldom pass a node of `failing`.
std::vector<std::int64_t> guess_frequencies(const FlowGraph& graph, const NodeSet& failing);
std::int64_t price_of_probe(const Instruction& instruction, std::int64_t frequency);

// The nodes that come after the probes for a call's end: a part of `settled` that each path to a return enters once, as
// late as is free. A probe goes on each other node that has an edge into it. Nodes of `ignored` need none.
std::optional<NodeSet> choose_final_nodes(const FlowGraph& graph, const NodeSet& settled, const NodeSet& ignored,
                                          const Prices& prices);

using EdgeTest = std::function<bool(NodeId, std::size_t edge)>;

// Nodes of which every path from the entry meets one, at or before its first node of `needy`, as early as is free.
std::optional<NodeSet> choose_nodes_before(const FlowGraph& graph, const NodeSet& needy, const Prices& prices,
                                           const EdgeTest& may_follow);

}  // namespace livebytes
