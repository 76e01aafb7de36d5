#include "machine_code/outcomes.h"

#include <algorithm>

namespace livebytes {
namespace {

bool uses(const Sum& sum, Register reg) { return sum.base == reg || sum.index == reg; }

// Rewrites `sum` for the time before `reg` was set to `value`. Returns whether a sum can still express it.
bool substitute(Sum& sum, Register reg, const Sum& value) {
  const Sum after = sum;
  if (after.index == reg) {
    if (value.index != kNoRegister) return false;
    sum.index = value.base;
    sum.offset =
        wrapping_add(sum.offset, static_cast<std::int64_t>(static_cast<std::uint64_t>(value.offset) << sum.shift));
    if (sum.index == kNoRegister) sum.shift = 0;
  }
  if (after.base != reg) return true;
  if (value.index != kNoRegister && sum.index != kNoRegister) return false;
  const Sum& indexed = value.index != kNoRegister ? value : sum;
  sum = {value.base, indexed.index, indexed.shift, wrapping_add(sum.offset, value.offset)};
  return true;
}

class OutcomeFinder {
 public:
  OutcomeFinder(const FlowGraph& graph, const KnownValues& known, EndRule rule, Register out_pointer)
      : graph_(graph), known_(known), convention_(convention_of(graph.cpu)), rule_(rule), out_pointer_(out_pointer) {}

  Outcomes find() && {
    found_.never_ends = reachable(graph_, ends_of(graph_), &Node::previous);
    found_.never_ends.flip();
    found_.before.resize(graph_.size());
    std::vector<NodeId> settled;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const bool returns_first = graph_[id].kind == NodeKind::kReturnFirst;
      if (graph_[id].kind != NodeKind::kReturn && !returns_first) continue;
      found_.before[id] = {frame_at_return(convention_),
                           {{returns_first ? convention_.arguments[0] : convention_.result}}};
      settled.push_back(id);
    }
    for (std::size_t next = 0; next < settled.size(); ++next) {
      for (const NodeId id : graph_[settled[next]].previous) {
        if (!found_.before[id] && (found_.before[id] = outcome_before(id))) settled.push_back(id);
      }
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::optional<Outcome> outcome_after(NodeId id) const {
    std::optional<Outcome> agreed;
    for (const NodeId next : graph_[id].next) {
      if (found_.never_ends[next] && rule_ == EndRule::kOnceSettled) continue;
      if (!found_.before[next] || (agreed && agreed != found_.before[next])) return std::nullopt;
      agreed = found_.before[next];
    }
    return agreed;
  }

  [[nodiscard]] std::optional<Outcome> outcome_before(NodeId id) const {
    std::optional<Outcome> outcome = outcome_after(id);
    const std::optional<MachineState>& state = known_.before[id];
    if (!outcome || !state) return std::nullopt;
    const Instruction& instruction = *graph_[id].instruction;
    std::uint32_t clobbers = instruction.clobbers;
    if (instruction.flow == Flow::kCall) {
      if (rule_ != EndRule::kOnceSettled || !graph_[id].is_plain_call ||
          !undo_store({Effect::Kind::kStoreUnknown}, *state, *outcome))
        return std::nullopt;
      clobbers |= ~convention_.kept_by_calls;
    }
    const auto survives = [&](const Operand& operand) {
      const auto is_clobbered = [&](Register reg) { return reg != kNoRegister && clobbers >> reg & 1; };
      return !is_clobbered(operand.sum.base) && !is_clobbered(operand.sum.index);
    };
    if (!holds_for_all(*outcome, survives)) return std::nullopt;
    for (auto effect = instruction.effects.rbegin(); effect != instruction.effects.rend(); ++effect) {
      const bool stores = effect->kind == Effect::Kind::kStore || effect->kind == Effect::Kind::kStoreUnknown;
      const auto undo = [&](Operand& operand) { return undo_write(*effect, operand); };
      if (!(stores ? undo_store(*effect, *state, *outcome) : holds_for_all(*outcome, undo))) return std::nullopt;
    }
    return outcome;
  }

  template <typename Test>
  static bool holds_for_all(Outcome& outcome, Test test) {
    return test(outcome.frame.cfa) && test(outcome.frame.return_address) && test(outcome.frame.frame_pointer) &&
           test(outcome.result) && (!outcome.block || test(*outcome.block));
  }

  static bool undo_write(const Effect& effect, Operand& operand) {
    if (effect.kind == Effect::Kind::kCompare || !uses(operand.sum, effect.reg)) return true;
    if (effect.sum.moves_with_file) return false;
    if (effect.kind == Effect::Kind::kSet) return substitute(operand.sum, effect.reg, effect.sum);
    if (effect.kind != Effect::Kind::kLoad || operand != Operand{{effect.reg}}) return false;
    operand = {effect.sum, true};
    return true;
  }

  [[nodiscard]] bool is_in_frame(const Sum& address, const MachineState& state) const {
    return address.index == kNoRegister &&
           (address.base == convention_.stack_pointer || state.evaluate(address).origin == convention_.stack_pointer);
  }

  // `is_saved` marks the caller's saved registers, which only the prologue writes.
  [[nodiscard]] bool undo_store(const Effect& store, const MachineState& state, Operand& operand, bool is_saved) const {
    if (!operand.loads) return true;
    const Sum& read = operand.sum;
    const Sum& written = store.sum;
    if (store.kind == Effect::Kind::kStore && read.base == written.base && read.index == written.index &&
        read.shift == written.shift) {
      const std::int64_t distance = wrapping_add(read.offset, wrapping_add(~written.offset, 1));
      if (distance <= -8 || distance >= store.bytes) return is_in_frame(read, state);
      operand = {{store.reg}};
      return distance == 0 && store.reg != kNoRegister;
    }
    const bool stores_to_frame = store.kind == Effect::Kind::kStore && is_in_frame(written, state);
    return is_saved || (is_in_frame(read, state) && !stores_to_frame && !known_.shares_frame);
  }

  [[nodiscard]] bool undo_store(const Effect& store, const MachineState& state, Outcome& outcome) const {
    const bool is_known = store.kind == Effect::Kind::kStore;
    if (!undo_store(store, state, outcome.frame.return_address, true) ||
        !undo_store(store, state, outcome.frame.frame_pointer, true) ||
        !undo_store(store, state, outcome.frame.cfa, false) || !undo_store(store, state, outcome.result, false))
      return false;
    if (outcome.block) return undo_store(store, state, *outcome.block, false);
    if (rule_ != EndRule::kAfterStores || (is_known && is_in_frame(store.sum, state))) return true;
    // A status of 0, and the block on its way out.
    const Value address = state.evaluate(store.sum);
    outcome.block = Operand{{store.reg}};
    return is_known && out_pointer_ != kNoRegister && address.origin == out_pointer_ && address.offset == 0 &&
           store.reg != kNoRegister && outcome.result == Operand();
  }

  const FlowGraph& graph_;
  const KnownValues& known_;
  const Convention& convention_;
  const EndRule rule_;
  const Register out_pointer_;
  Outcomes found_;
};

}  // namespace

CallerFrame frame_at_return(const Convention& convention) {
  const bool pushed = convention.link_register == kNoRegister;
  return {.cfa = {{.base = convention.stack_pointer, .offset = convention.call_pushes_bytes()}},
          .return_address = {{pushed ? convention.stack_pointer : convention.link_register}, pushed},
          .frame_pointer = {{convention.frame_pointer}}};
}

Outcomes find_outcomes(const FlowGraph& graph, const KnownValues& known, EndRule rule, Register out_pointer) {
  return OutcomeFinder(graph, known, rule, out_pointer).find();
}

}  // namespace livebytes
