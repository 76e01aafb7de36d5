// Follows code that has no branch, up to the call that it makes.
#pragma once

#include "machine_code/known_values.h"

namespace livebytes {

struct StraightCall {
  const Instruction* instruction = nullptr;  // a call, or a jump to a computed address
  // Where each is before the code runs. Unset for those that it computes in other ways than by moves and loads.
  std::array<std::optional<Operand>, 3> arguments;
};

// Unset if the code at `address` branches or returns first, or is long.
std::optional<StraightCall> call_straight_from(CodeIndex& index, std::uint64_t address);

}  // namespace livebytes
