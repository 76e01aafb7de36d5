#include "machine_code/large_frees.h"

#include <algorithm>

#include "machine_code/cuts.h"

namespace livebytes {
namespace {

// Looks at free itself, or at the function to which older versions leave the cache.
class LargeFreePlacer {
 public:
  LargeFreePlacer(CodeIndex& index, const FlowGraph& graph, const Assumptions& assumptions, const IsProbed& is_probed,
                  bool is_inner)
      : index_(index),
        graph_(graph),
        assumptions_(assumptions),
        is_probed_(is_probed),
        is_inner_(is_inner),
        known_(find_known_values(graph)),
        large_(find_known_values(graph, assumptions)) {}

  std::optional<Points> place() && {
    const NodeSet releases = nodes_where(graph_, [this](NodeId id) { return may_release(id); });
    const NodeSet early = reachable_from(graph_, graph_.entry, releases);
    const NodeSet left_to_inner =
        nodes_where(graph_, [&](NodeId id) { return early[id] && !is_inner_ && place_in_callee(id); });
    const NodeSet parts_from_small = nodes_where(graph_, [&](NodeId id) {
      const bool rules_out =
          graph_[id].next.size() == 2 && large_.may_follow(graph_, id, 0) != large_.may_follow(graph_, id, 1);
      return left_to_inner[id] || (early[id] && rules_out);
    });
    if (std::ranges::count(parts_from_small, true) == 0) return std::nullopt;

    const NodeSet needy = nodes_where(graph_, [&](NodeId id) { return releases[id] && !left_to_inner[id]; });
    const NodeSet shared = reachable(graph_, parts_from_small, &Node::previous, needy);
    Prices prices(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      // A rare path may do its work, such as setting up the cache, and then join the others.
      if (point_at(id)) prices[id] = price_of_probe(*graph_[id].instruction, shared[id] ? kSharedFrequency : 1);
    }
    const auto chosen = choose_nodes_before(graph_, needy, prices, [&](NodeId id, std::size_t edge) {
      return !left_to_inner[id] && large_.may_follow(graph_, id, edge);
    });
    if (!chosen || is_on_every_path(*chosen, parts_from_small)) return std::nullopt;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (const auto point = (*chosen)[id] ? point_at(id) : std::nullopt)
        points_[graph_[id].instruction->address] = *point;
    }
    return std::move(points_);
  }

 private:
  static constexpr std::int64_t kSharedFrequency = 64;

  [[nodiscard]] bool is_on_every_path(const NodeSet& chosen, const NodeSet& goals) const {
    const NodeSet reached = reachable_from(graph_, graph_.entry, chosen);
    return std::ranges::count(nodes_where(graph_, [&](NodeId id) { return goals[id] && reached[id] && !chosen[id]; }),
                              true) == 0;
  }

  // Once the inner function has returned, free may do anything.
  [[nodiscard]] bool may_release(NodeId id) const {
    const Node& node = graph_[id];
    if (!node.instruction) return node.is_tail_call() || (is_inner_ && node.kind == NodeKind::kReturn);
    const bool aborts = node.is_call() && graph_[node.next.front()].kind == NodeKind::kDeadEnd;
    return !aborts && has_side_effects(*node.instruction, known_.before[id].value_or(MachineState()), graph_.cpu);
  }

  [[nodiscard]] std::optional<lb_point> point_at(NodeId id) const {
    const Instruction* instruction = graph_[id].instruction;
    const std::optional<MachineState>& state = known_.before[id];
    if (!instruction || instruction->probing == Probing::kNever || !state) return std::nullopt;
    lb_point point = blank_point(*instruction);
    point.begins = LB_BEGINS_ALWAYS;
    const auto block = state->find(assumptions_.block, assumptions_.block_offset, convention_of(graph_.cpu));
    return set_operand(point.arguments[0], block, graph_.cpu) ? std::optional(point) : std::nullopt;
  }

  // Only the last call can be the one that takes the block; an earlier one may also be used on live blocks.
  [[nodiscard]] bool is_last_call(NodeId call) const {
    const NodeSet later = reachable_from(graph_, call);
    const auto calls_again = [&](NodeId id) {
      return id != call && later[id] && (graph_[id].is_call() || graph_[id].is_tail_call()) && may_release(id);
    };
    return std::ranges::count(nodes_where(graph_, calls_again), true) == 0;
  }

  bool place_in_callee(NodeId id) {
    const std::optional<std::uint64_t> callee = graph_[id].callee;
    const std::optional<MachineState>& state = known_.before[id];
    if (!callee || !state || !may_release(id) || !is_last_call(id)) return false;
    for (const Register argument : convention_of(graph_.cpu).arguments) {
      const Value& value = state->registers.at(argument);
      // It is given the address of the block's header.
      if (value.origin != assumptions_.block || value.offset != -16) continue;
      const auto inner = build_flow_graph(index_, *callee, 0, is_probed_);
      const Assumptions assumptions{.least_size = assumptions_.least_size,
                                    .block = argument,
                                    .block_offset = 16,
                                    .glibc = &index_,
                                    .is_inner_free = true};
      auto points = inner ? LargeFreePlacer(index_, *inner, assumptions, is_probed_, true).place() : std::nullopt;
      if (points) points_.merge(*points);
      return points.has_value();
    }
    return false;
  }

  CodeIndex& index_;
  const FlowGraph& graph_;
  const Assumptions& assumptions_;
  const IsProbed& is_probed_;
  const bool is_inner_;
  const KnownValues known_;
  const KnownValues large_;
  Points points_;
};

}  // namespace

std::optional<Points> place_large_free_probes(CodeIndex& index, const FlowGraph& free, std::uint64_t least_size,
                                              const IsProbed& is_probed) {
  const Assumptions assumptions{
      .least_size = least_size, .block = convention_of(free.cpu).arguments[0], .glibc = &index};
  return LargeFreePlacer(index, free, assumptions, is_probed, false).place();
}

}  // namespace livebytes
