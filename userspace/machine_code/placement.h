// Chooses the instructions that a function's probes go on, so that no return address has to be replaced.
#pragma once

#include "machine_code/points.h"

namespace livebytes {

// What the probes must learn of a call.
struct CallShape {
  std::uint8_t arguments = 0;  // a bit for each
  // It must be seen once and before it changes anything, as when it takes a block back.
  bool begins_at_entry = false;
  // It calls no other probed function, so nothing needs to know that it is running.
  bool is_leaf = false;
  // The probes of a function that it jumps to count the same block.
  bool may_hand_over = false;
  EndRule end_rule = EndRule::kOnceSettled;
  Register out_pointer = kNoRegister;
  // Paths that these rule out get no probes.
  Assumptions assumptions;
};

struct Placement {
  Points points;
  std::vector<std::uint64_t> helpers;  // functions that it jumps to, whose ends are its own
  bool escapes = false;                // it may also jump to unknown code
  bool leaves_out_small = false;
  // Of its likeliest path:
  bool has_usual_end = false;
  bool usually_one_trap = false;
  bool usually_stepped = false;
};

// For a call that has a result. Where a path's last values cannot be proved, it gets a probe at its return.
Result<Placement> place_call_probes(const FlowGraph& graph, const CallShape& shape);
// For a helper, whose caller's probes have begun the call.
Result<Placement> place_end_probes(const FlowGraph& graph, EndRule rule);

// Makes each call after which the function only restores errno and returns a jump to a helper. The call's end is then
// seen inside that helper, with the helper's frame.
FlowGraph ended_by_last_calls(FlowGraph graph);

// The first emulated instruction that runs once for each call, before anything outside its frame has changed.
// Failing that, the entry. A return probe also needs the frame to be as it was.
Points::value_type place_entry_probe(const FlowGraph& graph, std::uint8_t arguments, bool for_return_probe = false);

// Whether it is a call, or writes to anything but the stack frame.
bool has_side_effects(const Instruction& instruction, const MachineState& state, Cpu cpu);

}  // namespace livebytes
