// The paths through one function, an instruction at a time.
#pragma once

#include "machine_code/code_index.h"

namespace livebytes {

using NodeId = std::uint32_t;

enum class NodeKind : std::uint8_t {
  kInstruction,
  // The ways out, which have no instruction:
  kReturn,
  kReturnFirst,  // a jump to a function that returns its first argument, as memset does
  kHelper,       // a jump to another function of the file, whose exits are then this one's
  kHandOver,     // a jump to a function that has probes of its own
  kEscape,       // a jump to unknown code
  kDeadEnd,      // it aborts or throws
};

struct Node {
  NodeKind kind = NodeKind::kInstruction;
  const Instruction* instruction = nullptr;
  std::optional<std::uint64_t> callee;  // of a call or a helper, if it is in the file
  std::vector<NodeId> next;             // of a branch: if it is not taken, and if it is
  std::vector<NodeId> previous;
  // A jump table or an exception may lead here, from who knows where.
  bool entered_blindly = false;
  // It is a call that is known not to lead straight into a probed function.
  bool is_plain_call = false;
  // It lies in a range whose end was guessed, so it may be another function's.
  bool is_guessed = false;

  [[nodiscard]] bool is_call() const { return instruction && instruction->flow == Flow::kCall; }
  [[nodiscard]] bool is_tail_call() const { return kind > NodeKind::kReturn && kind < NodeKind::kDeadEnd; }
};

// Points into a CodeIndex.
struct FlowGraph {
  Cpu cpu{};
  std::vector<Node> nodes;
  NodeId entry = 0;
  std::vector<CodeRange> ranges;  // the function's, and those of the cold parts that lead back into it

  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  const Node& operator[](NodeId id) const { return nodes[id]; }
};

using IsProbed = std::function<bool(const Destination&)>;

// `size` is the symbol's, or 0.
Result<FlowGraph> build_flow_graph(CodeIndex& index, std::uint64_t address, std::uint64_t size,
                                   const IsProbed& is_probed);

// A flag for each node.
using NodeSet = std::vector<bool>;

// All that can be reached from `nodes` along the edges in `direction`, without going on from a node of `stops`.
NodeSet reachable(const FlowGraph& graph, NodeSet nodes, std::vector<NodeId> Node::*direction,
                  const NodeSet& stops = {});

template <typename Test>
NodeSet nodes_where(const FlowGraph& graph, Test test) {
  NodeSet nodes(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) nodes[id] = test(id);
  return nodes;
}

inline NodeSet only_node(const FlowGraph& graph, NodeId node) {
  return nodes_where(graph, [&](NodeId id) { return id == node; });
}

// The ways out, but for dead ends.
NodeSet ends_of(const FlowGraph& graph);
NodeSet reachable_from(const FlowGraph& graph, NodeId start, const NodeSet& stops = {});

}  // namespace livebytes
