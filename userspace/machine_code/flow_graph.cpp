#include "machine_code/flow_graph.h"

#include <algorithm>

namespace livebytes {
namespace {

// Looking through instructions for a jump is this much quicker than following values through them.
constexpr std::size_t kScannedForOneAnalysed = 128;

// An empty name is that of a routine which a resolver picks, as glibc's own memset is.
bool returns_first_argument(const Destination& destination) {
  const auto& name = destination.symbol;
  return name == "" || name == "memset" || name == "memcpy" || name == "memmove";
}

class GraphBuilder {
 public:
  GraphBuilder(CodeIndex& index, const IsProbed& is_probed) : index_(index), is_probed_(is_probed) {}

  Result<FlowGraph> build(std::uint64_t address, std::uint64_t size) {
    std::optional<CodeRange> range = index_.function_at(address);
    const bool guessed = !range && size == 0;
    if (!range) range = guessed ? index_.function_at_or_from(address) : CodeRange{address, address + size};
    if (!range) return Error("its end cannot be found");
    graph_.cpu = index_.cpu();
    LB_TRY(add_range(*range, guessed));
    if (!by_address_.contains(address)) return Error("it begins inside an instruction");
    graph_.entry = by_address_[address];
    // The list grows as cold parts are found.
    for (NodeId id = 0; id < graph_.size(); ++id) LB_TRY(add_part_reached_by(*graph_[id].instruction));
    for (NodeId id = 0, count = graph_.size(); id < count; ++id) LB_TRY(add_edges(id));
    mark_blind_entries();
    return std::move(graph_);
  }

 private:
  [[nodiscard]] bool is_inside(std::uint64_t address) const {
    return std::ranges::any_of(graph_.ranges, [&](const CodeRange& range) { return range.contains(address); });
  }

  Status add_range(CodeRange range, bool guessed) {
    constexpr std::size_t kMaxRanges = 64;
    constexpr std::size_t kMaxNodes = 32 << 10;
    const std::span<const Instruction> code = LB_TRY(index_.code_of(range));
    if (graph_.ranges.size() == kMaxRanges || graph_.size() + code.size() > kMaxNodes ||
        !index_.may_analyse(code.size()))
      return Error("it has too much code");
    graph_.ranges.push_back(range);
    for (const Instruction& instruction : code) {
      if (by_address_.emplace(instruction.address, graph_.size()).second)
        graph_.nodes.push_back({.instruction = &instruction, .is_guessed = guessed});
    }
    return {};
  }

  Status add_part_reached_by(const Instruction& jump) {
    if (!jump.may_jump() || !jump.target || is_inside(*jump.target)) return {};
    const Destination destination = index_.follow(jump);
    const auto part =
        destination.symbol || is_probed_(destination) ? std::nullopt : index_.function_at_or_from(*jump.target);
    if (!part) return {};
    const auto leads_back = [&](const Instruction& other) {
      return other.may_jump() && other.target && other.target != graph_[graph_.entry].instruction->address &&
             is_inside(*other.target);
    };
    const auto code = index_.code_of(*part);
    if (code && !index_.may_analyse(code->size() / kScannedForOneAnalysed)) return Error("it has too much code");
    const bool is_own = part->start != *jump.target || (code && std::ranges::any_of(*code, leads_back));
    return is_own ? add_range(*part, !index_.function_at(*jump.target)) : Status();
  }

  NodeId add_way_out(NodeKind kind, std::optional<std::uint64_t> callee = std::nullopt) {
    graph_.nodes.push_back({.kind = kind, .callee = callee});
    return graph_.size() - 1;
  }

  Result<NodeId> target_of(const Instruction& jump) {
    if (jump.target && is_inside(*jump.target)) {
      const auto locked = by_address_.find(*jump.target - 1);
      if (locked != by_address_.end() && graph_[locked->second].instruction->has_lock_prefix) return locked->second;
      const auto found = by_address_.find(*jump.target);
      if (found == by_address_.end()) return Error("it jumps into an instruction");
      // A function that jumps to its own start calls itself anew.
      return found->second == graph_.entry && is_probed_({jump.target}) ? add_way_out(NodeKind::kHandOver)
                                                                        : found->second;
    }
    const Destination destination = index_.follow(jump);
    if (is_probed_(destination)) return add_way_out(NodeKind::kHandOver);
    if (returns_first_argument(destination)) return add_way_out(NodeKind::kReturnFirst);
    if (!index_.may_return(destination)) return add_way_out(NodeKind::kDeadEnd);
    return add_way_out(destination.address ? NodeKind::kHelper : NodeKind::kEscape, destination.address);
  }

  Status add_edges(NodeId id) {
    const Instruction& instruction = *graph_[id].instruction;
    bool goes_on = instruction.flow == Flow::kNext || instruction.flow == Flow::kBranch;
    if (instruction.flow == Flow::kCall) {
      const Destination callee = index_.follow(instruction);
      graph_.nodes[id].callee = callee.address;
      graph_.nodes[id].is_plain_call = !is_probed_(callee) && (callee.address || returns_first_argument(callee));
      goes_on = index_.may_return(callee);
    }
    std::vector<NodeId> next;
    const auto following = by_address_.find(instruction.end());
    if (goes_on) next.push_back(following != by_address_.end() ? following->second : add_way_out(NodeKind::kDeadEnd));
    if (instruction.may_jump()) next.push_back(LB_TRY(target_of(instruction)));
    if (next.empty())
      next.push_back(add_way_out(instruction.flow == Flow::kReturn ? NodeKind::kReturn : NodeKind::kDeadEnd));
    for (const NodeId other : next) graph_.nodes[other].previous.push_back(id);
    graph_.nodes[id].next = std::move(next);
    return {};
  }

  // Code that no edge leads to is a landing pad for exceptions, or a case of a jump table. A table's other cases can be
  // anywhere after the first branch.
  void mark_blind_entries() {
    const NodeSet reached = reachable_from(graph_, graph_.entry);
    bool has_orphans = false;
    bool has_computed_jump = false;
    for (NodeId id = 0; id < graph_.size() && graph_[id].instruction; ++id) {
      Node& node = graph_.nodes[id];
      const Instruction& instruction = *node.instruction;
      has_computed_jump |= instruction.flow == Flow::kJump && !instruction.target && !instruction.slot;
      if (reached[id] || instruction.is_padding) continue;
      const auto leads_here = [&](NodeId other) { return other < id && !graph_[other].instruction->is_padding; };
      node.entered_blindly = std::ranges::none_of(node.previous, leads_here);
      has_orphans = true;
    }
    if (!has_orphans || !has_computed_jump) return;
    for (Node& node : graph_.nodes) node.entered_blindly = node.instruction && !node.instruction->is_padding;
    for (NodeId id = graph_.entry; graph_[id].instruction; id = graph_[id].next[0]) {
      graph_.nodes[id].entered_blindly = false;
      if (graph_[id].instruction->flow != Flow::kNext) break;
    }
  }

  CodeIndex& index_;
  const IsProbed& is_probed_;
  FlowGraph graph_;
  std::unordered_map<std::uint64_t, NodeId> by_address_;
};

}  // namespace

Result<FlowGraph> build_flow_graph(CodeIndex& index, std::uint64_t address, std::uint64_t size,
                                   const IsProbed& is_probed) {
  return GraphBuilder(index, is_probed).build(address, size);
}

NodeSet reachable(const FlowGraph& graph, NodeSet nodes, std::vector<NodeId> Node::*direction, const NodeSet& stops) {
  std::vector<NodeId> pending;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (nodes[id]) pending.push_back(id);
  }
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (!stops.empty() && stops[id]) continue;
    for (const NodeId other : graph[id].*direction) {
      if (!nodes[other]) pending.push_back(other);
      nodes[other] = true;
    }
  }
  return nodes;
}

NodeSet ends_of(const FlowGraph& graph) {
  return nodes_where(graph, [&](NodeId id) { return !graph[id].instruction && graph[id].kind != NodeKind::kDeadEnd; });
}

NodeSet reachable_from(const FlowGraph& graph, NodeId start, const NodeSet& stops) {
  return reachable(graph, only_node(graph, start), &Node::next, stops);
}

}  // namespace livebytes
