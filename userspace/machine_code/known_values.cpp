#include "machine_code/known_values.h"

#include <algorithm>
#include <bit>
#include <set>

namespace livebytes {
namespace {

Value constant(std::int64_t number) {
  return {kNoRegister, number, static_cast<std::uint64_t>(number), static_cast<std::uint64_t>(number)};
}

// A size so large that it wraps around is refused before any cache is tried.
Value plus(Value value, std::int64_t offset) {
  if (value.origin == kNoRegister) return constant(wrapping_add(value.offset, offset));
  if (offset == 0) return value;
  if (value.origin != Value::kUnknown) value.offset = wrapping_add(value.offset, offset);
  const std::uint64_t least = value.least + offset;
  value.least = value.least != 0 && (least > value.least) == (offset > 0) ? least : 0;
  value.most = UINT64_MAX;
  return value;
}

// Bounds that differ lose their low bits, so that loops come to rest.
Value either(const Value& left, const Value& right) {
  const bool same = left.origin == right.origin && left.offset == right.offset;
  return {same ? left.origin : Value::kUnknown, same ? left.offset : 0,
          left.least == right.least ? left.least : std::bit_floor(std::min(left.least, right.least)),
          left.most == right.most ? left.most : UINT64_MAX};
}

// Returns whether `into` changed.
bool merge(std::optional<MachineState>& into, const MachineState& other) {
  if (!into) return into.emplace(other), true;
  MachineState merged{.possible_flags = into->possible_flags | other.possible_flags};
  std::ranges::transform(into->registers, other.registers, merged.registers.begin(), either);
  for (const auto& [offset, value] : into->frame) {
    if (const auto found = other.frame.find(offset); found != other.frame.end())
      merged.frame[offset] = either(value, found->second);
  }
  return std::exchange(*into, merged) != merged;
}

// Unset if the flags do not settle it.
std::optional<bool> outcome_of(const Instruction& instruction, const MachineState& state) {
  if (!instruction.condition || instruction.condition->mask != 0) return std::nullopt;
  const std::uint32_t holds = instruction.condition->table & state.possible_flags;
  return holds == 0 || holds == state.possible_flags ? std::optional(holds != 0) : std::nullopt;
}

class ValueFollower {
 public:
  ValueFollower(const FlowGraph& graph, const Assumptions& assumptions, bool shares_frame)
      : graph_(graph),
        assumptions_(assumptions),
        convention_(convention_of(graph.cpu)),
        known_{.shares_frame = shares_frame} {}

  KnownValues follow() && {
    known_.before.resize(graph_.size());
    std::set<NodeId> pending{graph_.entry};
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].entered_blindly) known_.before[*pending.insert(id).first].emplace();
    }
    merge(known_.before[graph_.entry], state_at_entry());
    while (!pending.empty()) {
      const NodeId id = pending.extract(pending.begin()).value();
      if (!graph_[id].instruction) continue;
      MachineState state = known_.before[id].value_or(MachineState());
      run(*graph_[id].instruction, state);
      for (std::size_t edge = 0; edge < graph_[id].next.size(); ++edge) {
        const NodeId next = graph_[id].next[edge];
        if (known_.may_follow(graph_, id, edge) && merge(known_.before[next], state)) pending.insert(next);
      }
    }
    return std::move(known_);
  }

 private:
  [[nodiscard]] MachineState state_at_entry() const {
    MachineState state;
    for (Register reg = 0; reg < kRegisters; ++reg) state.registers.at(reg).origin = reg;
    if (assumptions_.size != kNoRegister) state.registers.at(assumptions_.size).least = assumptions_.least_size;
    return state;
  }

  [[nodiscard]] bool is_frame_register(Register reg) const {
    return reg == convention_.stack_pointer || reg == convention_.frame_pointer;
  }
  [[nodiscard]] bool points_into_frame(const MachineState& state, Register reg) const {
    return reg == convention_.stack_pointer ||
           (reg != kNoRegister && state.registers.at(reg).origin == convention_.stack_pointer);
  }

  // No valid program writes to where its caller's registers are saved.
  void forget_variables(MachineState& state) const {
    if (!known_.shares_frame) return;
    std::erase_if(state.frame, [&](const auto& word) {
      const Register origin = word.second.origin;
      return origin >= kRegisters || !(convention_.kept_by_calls >> origin & 1 || origin == convention_.link_register);
    });
  }

  [[nodiscard]] Value load(const MachineState& state, const Value& address) const {
    constexpr std::uint64_t kCacheBins = 64;
    constexpr std::uint64_t kLargestFastChunk = 176;
    if (address.origin == convention_.stack_pointer) {
      const auto found = state.frame.find(address.offset);
      return found == state.frame.end() ? Value() : found->second;
    }
    // glibc keeps a block's size in the word before it.
    if (assumptions_.block != kNoRegister && address.origin == assumptions_.block &&
        address.offset == assumptions_.block_offset - 8)
      return {.least = assumptions_.least_size};
    if (address.origin != kNoRegister || !assumptions_.glibc) return {};
    const std::optional<std::uint64_t> initial = assumptions_.glibc->initial_word(address.offset);
    // A tunable can only lower it.
    if (initial == kCacheBins) return {.most = kCacheBins};
    return !initial && assumptions_.is_inner_free ? Value{.most = kLargestFastChunk} : Value();
  }

  void store(MachineState& state, const Effect& effect) {
    const Value address = state.evaluate(effect.sum);
    const bool in_frame = address.origin == convention_.stack_pointer;
    known_.shares_frame |=
        points_into_frame(state, effect.reg) || (!in_frame && points_into_frame(state, effect.sum.base));
    if (!in_frame) return forget_variables(state);
    std::erase_if(state.frame, [&](const auto& word) {
      const std::int64_t distance = wrapping_add(word.first, wrapping_add(~address.offset, 1));
      return distance > -8 && distance < effect.bytes;
    });
    constexpr std::size_t kMaxWords = 32;
    const Value value = effect.reg == kNoRegister ? Value() : state.registers.at(effect.reg);
    if (value != Value() && state.frame.size() < kMaxWords) state.frame[address.offset] = value;
  }

  [[nodiscard]] Value result_of(const Effect& effect, const Instruction& instruction, const MachineState& state) const {
    const Value base = state.evaluate({effect.sum.base});
    const auto operand = static_cast<std::uint64_t>(effect.sum.offset);
    switch (effect.kind) {
      case Effect::Kind::kLoad:
        return load(state, state.evaluate(effect.sum));
      case Effect::Kind::kMask:
        return {.least = base.least - std::min(base.least, ~operand)};
      case Effect::Kind::kShiftRight:
        return {.least = base.least >> operand};
      case Effect::Kind::kSelect: {
        const Value other = state.evaluate({effect.sum.index});
        const std::optional<bool> holds = outcome_of(instruction, state);
        return !holds ? either(base, other) : *holds ? base : other;
      }
      default:
        return state.evaluate(effect.sum);
    }
  }

  void compare(MachineState& state, const Effect& effect) const {
    const Value left = state.evaluate({effect.reg});
    const Value right = state.evaluate(effect.sum);
    if (assumptions_.least_size == 0) return;
    if (left.least > right.most) state.possible_flags = convention_.flags_if_above;
    if (left.most < right.least) state.possible_flags = convention_.flags_if_below;
  }

  void run(const Instruction& instruction, MachineState& state) {
    if (!instruction.keeps_flags) state.possible_flags = ~0U;
    for (const Effect& effect : instruction.effects) {
      if (effect.kind == Effect::Kind::kStore) {
        store(state, effect);
      } else if (effect.kind == Effect::Kind::kStoreUnknown) {
        forget_variables(state);
      } else if (effect.kind == Effect::Kind::kCompare) {
        compare(state, effect);
      } else {
        const bool takes_address = effect.kind != Effect::Kind::kLoad && (points_into_frame(state, effect.sum.base) ||
                                                                          points_into_frame(state, effect.sum.index));
        known_.shares_frame |= takes_address && (!is_frame_register(effect.reg) || effect.kind != Effect::Kind::kSet);
        state.registers.at(effect.reg) = result_of(effect, instruction, state);
      }
    }
    std::uint32_t clobbers = instruction.clobbers;
    if (instruction.flow == Flow::kCall) {
      clobbers |= ~convention_.kept_by_calls;
      forget_variables(state);
    }
    // A frame pointer may be copied by an instruction whose result is not followed.
    known_.shares_frame |= clobbers >> convention_.stack_pointer & 1;
    for (Register reg = 0; reg < kRegisters; ++reg) {
      if (clobbers >> reg & 1) state.registers.at(reg) = {};
    }
    // A signal may overwrite what lies below the stack pointer, but for x86-64's red zone, which a call overwrites.
    const Value& top = state.registers.at(convention_.stack_pointer);
    const std::int64_t red_zone = graph_.cpu == Cpu::kX86 && instruction.flow != Flow::kCall ? 128 : 0;
    if (top.origin == convention_.stack_pointer)
      state.frame.erase(state.frame.begin(), state.frame.lower_bound(wrapping_add(top.offset, -red_zone)));
  }

  const FlowGraph& graph_;
  const Assumptions& assumptions_;
  const Convention& convention_;
  KnownValues known_;
};

}  // namespace

Value MachineState::evaluate(const Sum& sum) const {
  if (sum.index != kNoRegister) return {};
  return sum.base == kNoRegister ? constant(sum.offset) : plus(registers.at(sum.base), sum.offset);
}

std::optional<Operand> MachineState::find(Register origin, std::int64_t offset, const Convention& convention) const {
  for (Register reg = 0; reg < kRegisters; ++reg) {
    const Value& value = registers.at(reg);
    // x86-64 has only 16, and the probes use the number of one more for zero.
    const bool is_readable = reg != LB_ZERO_REGISTER && (convention.link_register != kNoRegister || reg <= LB_X86_SP);
    if (value.origin == origin && is_readable)
      return Operand{{.base = reg, .offset = wrapping_add(offset, wrapping_add(~value.offset, 1))}};
  }
  if (origin == convention.stack_pointer) return std::nullopt;
  for (const auto& [place, value] : frame) {
    if (value.origin != origin || value.offset != offset) continue;
    if (const auto address = find(convention.stack_pointer, place, convention)) return Operand{address->sum, true};
  }
  return std::nullopt;
}

bool KnownValues::may_follow(const FlowGraph& graph, NodeId id, std::size_t edge) const {
  const std::optional<MachineState>& state = before[id];
  return state && (graph[id].next.size() == 1 || outcome_of(*graph[id].instruction, *state) != (edge == 0));
}

KnownValues find_known_values(const FlowGraph& graph, const Assumptions& assumptions) {
  KnownValues known = ValueFollower(graph, assumptions, false).follow();
  return known.shares_frame ? ValueFollower(graph, assumptions, true).follow() : std::move(known);
}

}  // namespace livebytes
