// Chooses the instruction that a probe goes on.
#pragma once

#include "machine_code/instructions.h"

namespace livebytes {

struct Placement {
  std::uint64_t address = 0;
  bool emulated = false;
};

// The first emulated instruction that runs once for each call, with the stack, the return address and the
// `arguments` (a bit for each) as they were at the entry. Failing that, the entry.
Placement place_entry_probe(Bytes function, std::uint64_t address, Cpu cpu, std::uint8_t arguments);

}  // namespace livebytes
