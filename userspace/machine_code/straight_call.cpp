#include "machine_code/straight_call.h"

#include <algorithm>

namespace livebytes {
namespace {

const Instruction* instruction_at(CodeIndex& index, std::uint64_t address) {
  const auto function = index.function_at(address);
  const auto code = function ? index.code_of(*function) : Error("it is in no function");
  if (!code) return nullptr;
  const auto found = std::ranges::lower_bound(*code, address, {}, &Instruction::address);
  return found != code->end() && found->address == address ? &*found : nullptr;
}

// What each register holds, in terms of the registers at the start.
class Moves {
 public:
  Moves() {
    for (Register reg = 0; reg < kRegisters; ++reg) registers_.at(reg) = Operand{{reg}};
  }

  [[nodiscard]] std::optional<Operand> in(Register reg) const {
    return reg < kRegisters ? registers_.at(reg) : std::nullopt;
  }

  void apply(const Instruction& instruction) {
    for (const Effect& effect : instruction.effects) apply(effect);
    for (Register reg = 0; reg < kRegisters; ++reg) {
      if (instruction.clobbers >> reg & 1) registers_.at(reg).reset();
    }
  }

 private:
  [[nodiscard]] std::optional<Operand> value_of(const Sum& sum) const {
    if (sum.index != kNoRegister) return std::nullopt;
    if (sum.base == kNoRegister) return Operand{sum};
    std::optional<Operand> value = in(sum.base);
    if (!value || (value->loads && sum.offset != 0)) return std::nullopt;
    value->sum.offset = wrapping_add(value->sum.offset, sum.offset);
    return value;
  }

  [[nodiscard]] std::optional<Operand> loaded_from(const std::optional<Operand>& address) const {
    if (!address || address->loads) return std::nullopt;
    const auto stored =
        std::find_if(stores_.rbegin(), stores_.rend(), [&](const auto& each) { return each.first == *address; });
    return stored != stores_.rend() ? stored->second : Operand{address->sum, true};
  }

  void apply(const Effect& effect) {
    using enum Effect::Kind;
    const std::optional<Operand> sum = value_of(effect.sum);
    if (effect.kind == kStore && sum) stores_.emplace_back(*sum, in(effect.reg));
    if (effect.kind == kStore || effect.kind == kStoreUnknown || effect.kind == kCompare || effect.reg >= kRegisters)
      return;
    registers_.at(effect.reg) = effect.kind == kSet ? sum : effect.kind == kLoad ? loaded_from(sum) : std::nullopt;
    // A field of what a pointer in memory leads to is still known by its offset.
    if (effect.kind == kLoad && !registers_.at(effect.reg) && effect.sum.index == kNoRegister)
      registers_.at(effect.reg) = Operand{{.base = Value::kUnknown, .offset = effect.sum.offset}, true};
  }

  std::array<std::optional<Operand>, kRegisters> registers_;
  std::vector<std::pair<Operand, std::optional<Operand>>> stores_;
};

}  // namespace

std::optional<StraightCall> call_straight_from(CodeIndex& index, std::uint64_t address) {
  constexpr int kMostInstructions = 32;
  Moves moves;
  for (int count = 0; count < kMostInstructions; ++count) {
    const Instruction* instruction = instruction_at(index, address);
    if (instruction == nullptr) break;
    if (instruction->flow == Flow::kCall || (instruction->flow == Flow::kJump && !instruction->target)) {
      const auto& registers = convention_of(index.cpu()).arguments;
      return StraightCall{instruction, {moves.in(registers[0]), moves.in(registers[1]), moves.in(registers[2])}};
    }
    if (instruction->flow != Flow::kNext && instruction->flow != Flow::kJump) break;
    moves.apply(*instruction);
    address = instruction->flow == Flow::kJump ? *instruction->target : instruction->end();
  }
  return std::nullopt;
}

}  // namespace livebytes
