#include "machine_code/points.h"

#include <utility>

namespace livebytes {
namespace {

constexpr lb_operand kZeroOperand{LB_ZERO_REGISTER, LB_ZERO_REGISTER};

}  // namespace

lb_point blank_point(const Instruction& instruction) {
  lb_point point{.stepped = instruction.probing != Probing::kEmulated};
  std::ranges::fill(point.arguments, kZeroOperand);
  if (instruction.flow == Flow::kBranch) point.condition = instruction.condition.value_or(lb_condition());
  return point;
}

bool set_operand(lb_operand& operand, const std::optional<Operand>& place, Cpu cpu) {
  if (!place) return false;
  const Sum& sum = place->sum;
  const auto is_readable = [&](Register reg) {
    return reg == kNoRegister || (cpu == Cpu::kX86 ? reg <= LB_X86_SP : reg != LB_ZERO_REGISTER);
  };
  const auto number = [](Register reg) -> __u8 { return reg == kNoRegister ? LB_ZERO_REGISTER : reg; };
  operand = {number(sum.base), number(sum.index), sum.shift, place->loads, static_cast<__s32>(sum.offset)};
  return is_readable(sum.base) && is_readable(sum.index) && std::in_range<__s32>(sum.offset);
}

bool set_frame(lb_point& point, const CallerFrame& frame, Cpu cpu) {
  return set_operand(point.cfa, frame.cfa, cpu) && set_operand(point.return_address, frame.return_address, cpu) &&
         set_operand(point.caller_fp, frame.frame_pointer, cpu);
}

bool set_arguments(lb_point& point, const MachineState& state, std::uint8_t arguments, Cpu cpu) {
  const Convention& convention = convention_of(cpu);
  for (std::size_t index = 0; index < LB_MAX_ARGUMENTS; ++index) {
    if (!(arguments >> index & 1)) continue;
    if (!set_operand(point.arguments[index], state.find(convention.arguments.at(index), 0, convention), cpu))
      return false;
  }
  return true;
}

std::optional<CallerFrame> frame_in(const MachineState& state, Cpu cpu) {
  const Convention& convention = convention_of(cpu);
  const auto cfa = state.find(convention.stack_pointer, convention.call_pushes_bytes(), convention);
  const auto frame_pointer = state.find(convention.frame_pointer, 0, convention);
  const bool pushed = convention.link_register == kNoRegister;
  auto return_address = state.find(pushed ? convention.stack_pointer : convention.link_register, 0, convention);
  if (!cfa || !frame_pointer || !return_address) return std::nullopt;
  return_address->loads |= pushed;
  return CallerFrame{*cfa, *return_address, *frame_pointer};
}

lb_point point_at_entry(Cpu cpu) {
  const Convention& convention = convention_of(cpu);
  lb_point point{.begins = LB_BEGINS_ALWAYS, .stepped = true};
  set_frame(point, frame_at_return(convention), cpu);
  for (std::size_t index = 0; index < LB_MAX_ARGUMENTS; ++index)
    set_operand(point.arguments[index], Operand{{convention.arguments.at(index)}}, cpu);
  return point;
}

void add_point(Points& points, std::uint64_t address, const lb_point& point) {
  lb_point& kept = points.try_emplace(address, point).first->second;
  const bool takes_over = point.begins == LB_BEGINS_ALWAYS || kept.begins == LB_BEGINS_NEVER;
  const lb_point other = takes_over ? std::exchange(kept, point) : point;
  for (const int edge : {0, 1}) {
    if (kept.endings[edge].kind != LB_ENDING_NONE || other.endings[edge].kind == LB_ENDING_NONE) continue;
    kept.endings[edge] = other.endings[edge];
    kept.condition = other.condition;
  }
}

}  // namespace livebytes
