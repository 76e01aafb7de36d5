// Follows a function's result backwards from its returns, for as far as it is already settled.
#pragma once

#include "machine_code/known_values.h"

namespace livebytes {

struct CallerFrame {
  Operand cfa;
  Operand return_address;
  Operand frame_pointer;

  bool operator==(const CallerFrame&) const = default;
};

// How the call ends on every path from some place on.
struct Outcome {
  CallerFrame frame;
  Operand result;
  // What it will store through its out pointer.
  std::optional<Operand> block;

  bool operator==(const Outcome&) const = default;
};

// From the strictest. Where a call's end may be seen under one rule, it may under those after it.
enum class EndRule : std::uint8_t {
  kAfterStores,    // the probes read what it has stored
  kAfterFailures,  // it may still throw
  kOnceSettled,    // it can only abort
};

struct Outcomes {
  std::vector<std::optional<Outcome>> before;  // each node; unset where the result is still open
  NodeSet never_ends;                          // nodes from which no path returns
};

// `out_pointer` is the argument through which it stores its block, or none.
Outcomes find_outcomes(const FlowGraph& graph, const KnownValues& known, EndRule rule, Register out_pointer);

// The caller's frame at a `ret`, or at a jump that stands for one.
CallerFrame frame_at_return(const Convention& convention);

}  // namespace livebytes
