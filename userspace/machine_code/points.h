// Describes an instruction as a point for the probes, from what is known of the call there.
#pragma once

#include "machine_code/outcomes.h"

namespace livebytes {

// Its `probe` is left for the caller to fill in.
using Points = std::map<std::uint64_t, lb_point>;  // by address

lb_point blank_point(const Instruction& instruction);

// These return false, and may leave the point half filled, if the probes could not find a value.
bool set_operand(lb_operand& operand, const std::optional<Operand>& place, Cpu cpu);
bool set_frame(lb_point& point, const CallerFrame& frame, Cpu cpu);
// `arguments` has a bit for each that is needed.
bool set_arguments(lb_point& point, const MachineState& state, std::uint8_t arguments, Cpu cpu);
std::optional<CallerFrame> frame_in(const MachineState& state, Cpu cpu);

// For a function's first instruction, whatever that is.
lb_point point_at_entry(Cpu cpu);

// An instruction has one point, though it may serve two functions, or both ends of one.
void add_point(Points& points, std::uint64_t address, const lb_point& point);

}  // namespace livebytes
