#include "machine_code/placement.h"

#include <algorithm>

#include "machine_code/cuts.h"

namespace livebytes {
namespace {

std::optional<lb_point> beginning_at(const Instruction& instruction, const MachineState& state, std::uint8_t arguments,
                                     Cpu cpu) {
  lb_point point = blank_point(instruction);
  point.begins = LB_BEGINS_ALWAYS;
  const std::optional<CallerFrame> frame = frame_in(state, cpu);
  return frame && set_frame(point, *frame, cpu) && set_arguments(point, state, arguments, cpu) ? std::optional(point)
                                                                                               : std::nullopt;
}

class Placer {
 public:
  Placer(const FlowGraph& graph, const CallShape& shape)
      : graph_(graph),
        shape_(shape),
        known_(find_known_values(graph)),
        outcomes_(find_outcomes(graph, known_, shape.end_rule, shape.out_pointer)),
        frequencies_(guess_frequencies(graph, nodes_where(graph, [this](NodeId id) { return has_failed(id); }))) {
    if (shape.assumptions.least_size != 0) assumed_ = find_known_values(graph, shape.assumptions);
  }

  Result<Placement> place(bool with_beginnings) && {
    LB_TRY(place_ends());
    place_escapes();
    if (with_beginnings) place_beginnings();
    summarise();
    return std::move(placement_);
  }

 private:
  // Small requests pass the same instructions, so what the assumptions add only decides which probes are needed.
  [[nodiscard]] const KnownValues& wanted_paths() const { return assumed_ ? *assumed_ : known_; }
  [[nodiscard]] std::uint64_t address_of(NodeId id) const { return graph_[id].instruction->address; }

  [[nodiscard]] bool has_failed(NodeId id) const {
    const std::optional<Outcome>& outcome = outcomes_.before[id];
    if (!outcome || outcome->result != Operand{{.offset = outcome->result.sum.offset}}) return false;
    const bool returns_status = shape_.end_rule == EndRule::kAfterStores;
    return (outcome->result.sum.offset != 0) == returns_status;
  }

  // The entry takes a probe whatever it is, as it would from any tracer.
  [[nodiscard]] bool takes_probe(NodeId id) const {
    const Instruction* instruction = graph_[id].instruction;
    return instruction && (instruction->probing != Probing::kNever || id == graph_.entry);
  }

  // For the node's edges into `ending`.
  [[nodiscard]] std::optional<lb_point> end_at(NodeId id, const NodeSet& ending) const {
    if (!takes_probe(id)) return std::nullopt;
    const Instruction& instruction = *graph_[id].instruction;
    const bool branches = instruction.flow == Flow::kBranch;
    if (branches && !instruction.condition) return std::nullopt;
    lb_point point = blank_point(instruction);
    std::optional<CallerFrame> frame;
    for (std::size_t edge = 0; edge < graph_[id].next.size(); ++edge) {
      const NodeId next = graph_[id].next[edge];
      if (!ending[next]) continue;
      // A branch changes nothing, so what holds after it holds at its probe.
      const std::optional<Outcome>& outcome = outcomes_.before[branches ? next : id];
      if (!outcome || (frame && frame != outcome->frame)) return std::nullopt;
      frame = outcome->frame;
      point.endings[edge].kind = outcome->block ? LB_ENDING_BLOCK : LB_ENDING_RESULT;
      if (!set_operand(point.endings[edge].value, outcome->block.value_or(outcome->result), graph_.cpu))
        return std::nullopt;
    }
    return frame && set_frame(point, *frame, graph_.cpu) ? std::optional(point) : std::nullopt;
  }

  Status place_ends() {
    const NodeSet ignored =
        nodes_where(graph_, [&](NodeId id) { return outcomes_.never_ends[id] || !known_.before[id]; });
    const NodeSet settled = nodes_where(graph_, [&](NodeId id) { return !ignored[id] && outcomes_.before[id]; });
    Prices prices(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      std::optional<lb_point> point = end_at(id, settled);
      if (!point) continue;
      // One that no wanted call reaches is left out later, at no cost.
      if (!wanted_paths().before[id]) {
        prices[id] = 0;
        continue;
      }
      // An end that has lost sight of the arguments needs another trap before it.
      const bool needs_beginning = !shape_.begins_at_entry && !make_whole(id, *point);
      prices[id] =
          price_of_probe(*graph_[id].instruction, frequencies_[id]) + (needs_beginning ? 2 * frequencies_[id] : 0);
    }
    const std::optional<NodeSet> chosen = choose_final_nodes(graph_, settled, ignored, prices);
    if (!chosen) return Error("one of its exits cannot take a probe");
    final_ = *chosen;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const std::optional<lb_point> point = ignored[id] || final_[id] ? std::nullopt : end_at(id, final_);
      if (!point) continue;
      const auto is_wanted = [&](std::size_t edge) {
        return point->endings[edge].kind != LB_ENDING_NONE && wanted_paths().may_follow(graph_, id, edge);
      };
      if (is_wanted(0) || is_wanted(1)) {
        points_[id] = *point;
      } else {
        placement_.leaves_out_small = true;
      }
    }
    return {};
  }

  void place_escapes() {
    const Convention& convention = convention_of(graph_.cpu);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& way_out = graph_[id];
      if (!wanted_paths().before[id]) continue;
      if (way_out.kind == NodeKind::kHelper && way_out.callee) placement_.helpers.push_back(*way_out.callee);
      if (way_out.kind != NodeKind::kEscape) continue;
      const Value top = known_.before[id].value_or(MachineState()).registers.at(convention.stack_pointer);
      const bool stays_inside = top.origin == convention.stack_pointer && top.offset != 0;
      const NodeId jump = way_out.previous.front();
      placement_.escapes |= !stays_inside;
      if (stays_inside || !takes_probe(jump)) continue;
      lb_point& point = points_.try_emplace(jump, blank_point(*graph_[jump].instruction)).first->second;
      point.endings[graph_[jump].next.size() - 1].kind = LB_ENDING_ESCAPE;
      set_frame(point, frame_at_return(convention), graph_.cpu);
    }
  }

  // Makes an end tell of its whole call, if the arguments are still to be found there.
  bool make_whole(NodeId id, lb_point& point) const {
    const std::optional<MachineState>& state = known_.before[id];
    const auto escapes = [](const lb_ending& ending) { return ending.kind == LB_ENDING_ESCAPE; };
    lb_point whole = point;
    whole.begins = LB_BEGINS_IF_ENDING;
    if (!state || graph_[id].is_guessed || std::ranges::any_of(point.endings, escapes) ||
        !set_arguments(whole, *state, shape_.arguments, graph_.cpu))
      return false;
    point = whole;
    return true;
  }

  // Whether the probes must know of the call by the time that it gets here.
  [[nodiscard]] bool leaves_sight(NodeId id, bool has_blind_entries) const {
    if (outcomes_.never_ends[id] || final_[id] || !wanted_paths().before[id]) return false;
    if (graph_[id].kind == NodeKind::kHandOver) return !shape_.may_hand_over;
    if (graph_[id].kind == NodeKind::kHelper || graph_[id].kind == NodeKind::kEscape) return true;
    return graph_[id].is_call() && (!shape_.is_leaf || has_blind_entries);
  }

  [[nodiscard]] std::optional<lb_point> beginning(NodeId id) const {
    const std::optional<MachineState>& state = known_.before[id];
    if (!takes_probe(id) || !state || graph_[id].is_guessed) return std::nullopt;
    return beginning_at(*graph_[id].instruction, *state, shape_.arguments, graph_.cpu);
  }

  [[nodiscard]] std::optional<NodeSet> choose_beginnings() {
    bool has_blind_entries = false;
    for (NodeId id = 0; id < graph_.size(); ++id)
      has_blind_entries |= graph_[id].entered_blindly && !outcomes_.never_ends[id];
    NodeSet needy = nodes_where(graph_, [&](NodeId id) { return leaves_sight(id, has_blind_entries); });
    for (auto& [id, point] : points_) needy[id] = !make_whole(id, point);
    Prices prices(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (beginning(id))
        prices[id] = points_.contains(id) ? 1 : price_of_probe(*graph_[id].instruction, frequencies_[id]);
    }
    return choose_nodes_before(graph_, needy, prices, [&](NodeId id, std::size_t edge) {
      return wanted_paths().may_follow(graph_, id, edge);
    });
  }

  void place_beginnings() {
    std::optional<NodeSet> chosen = shape_.begins_at_entry ? std::nullopt : choose_beginnings();
    if (!chosen) {
      const auto [address, point] = place_entry_probe(graph_, shape_.arguments);
      add_point(placement_.points, address, point);
      placement_.usually_stepped = point.stepped;
      for (auto& [id, end] : points_) end.begins = LB_BEGINS_NEVER;
      return;
    }
    // An end that only begun calls reach need not begin them again.
    const NodeSet unbegun = reachable_from(graph_, graph_.entry, *chosen);
    for (auto& [id, point] : points_) {
      if (!unbegun[id]) point.begins = LB_BEGINS_NEVER;
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const std::optional<lb_point> point = (*chosen)[id] ? beginning(id) : std::nullopt;
      if (!point) continue;
      add_point(placement_.points, address_of(id), *point);
      if (is_usual(id)) placement_.usually_stepped |= point->stepped != 0;
      begins_usually_ |= is_usual(id) && !points_.contains(id);
    }
  }

  [[nodiscard]] bool is_usual(NodeId id) const { return frequencies_[id] == frequencies_[graph_.entry]; }

  void summarise() {
    for (const auto& [id, point] : points_) {
      add_point(placement_.points, address_of(id), point);
      if (!is_usual(id)) continue;
      placement_.has_usual_end = true;
      placement_.usually_stepped |= point.stepped != 0;
      placement_.usually_one_trap |=
          point.begins != LB_BEGINS_NEVER && !begins_usually_ && shape_.out_pointer == kNoRegister;
    }
  }

  const FlowGraph& graph_;
  const CallShape& shape_;
  const KnownValues known_;
  const Outcomes outcomes_;
  const std::vector<std::int64_t> frequencies_;
  std::optional<KnownValues> assumed_;
  NodeSet final_;
  std::map<NodeId, lb_point> points_;  // for the call's ends
  bool begins_usually_ = false;
  Placement placement_;
};

}  // namespace

Result<Placement> place_call_probes(const FlowGraph& graph, const CallShape& shape) {
  return Placer(graph, shape).place(true);
}

Result<Placement> place_end_probes(const FlowGraph& graph, EndRule rule) {
  const CallShape shape{.end_rule = rule};
  return Placer(graph, shape).place(false);
}

FlowGraph ended_by_last_calls(FlowGraph graph) {
  const KnownValues known = find_known_values(graph);
  const auto only_returns = [&](NodeId id) {
    constexpr int kLongestEpilogue = 16;
    for (int steps = 0, stores = 0; graph[id].instruction && steps < kLongestEpilogue; ++steps) {
      const Instruction& instruction = *graph[id].instruction;
      stores += has_side_effects(instruction, known.before[id].value_or(MachineState()), graph.cpu);
      if (graph[id].next.size() != 1 || graph[id].is_call() || stores > 1) return false;
      id = graph[id].next.front();
    }
    return graph[id].kind == NodeKind::kReturn;
  };
  for (NodeId id = 0, count = graph.size(); id < count; ++id) {
    if (!graph[id].is_plain_call || !graph[id].callee || !only_returns(graph[id].next.front())) continue;
    std::erase(graph.nodes[graph[id].next.front()].previous, id);
    graph.nodes[id].next = {graph.size()};
    graph.nodes.push_back({.kind = NodeKind::kHelper, .callee = graph[id].callee, .previous = {id}});
  }
  return graph;
}

bool has_side_effects(const Instruction& instruction, const MachineState& state, Cpu cpu) {
  const Register stack_pointer = convention_of(cpu).stack_pointer;
  return instruction.flow == Flow::kCall || std::ranges::any_of(instruction.effects, [&](const Effect& effect) {
           const bool in_frame = state.evaluate({effect.sum.base}).origin == stack_pointer;
           return effect.kind == Effect::Kind::kStoreUnknown || (effect.kind == Effect::Kind::kStore && !in_frame);
         });
}

Points::value_type place_entry_probe(const FlowGraph& graph, std::uint8_t arguments, bool for_return_probe) {
  const KnownValues known = find_known_values(graph);
  for (NodeId id = graph.entry; graph[id].instruction; id = graph[id].next.front()) {
    const Instruction& instruction = *graph[id].instruction;
    const MachineState state = known.before[id].value_or(MachineState());
    if (id != graph.entry && (graph[id].previous.size() != 1 || graph[id].entered_blindly)) break;
    if (for_return_probe && frame_in(state, graph.cpu) != frame_at_return(convention_of(graph.cpu))) break;
    const auto point = instruction.probing == Probing::kEmulated
                           ? beginning_at(instruction, state, arguments, graph.cpu)
                           : std::nullopt;
    if (point) return {instruction.address, *point};
    if (for_return_probe && instruction.signs_return_address) break;
    if (instruction.flow != Flow::kNext || has_side_effects(instruction, state, graph.cpu)) break;
  }
  const Instruction& first = *graph[graph.entry].instruction;
  lb_point point = point_at_entry(graph.cpu);
  point.stepped = first.probing != Probing::kEmulated;
  return {first.address, point};
}

}  // namespace livebytes
