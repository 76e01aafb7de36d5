#include "machine_code/placement.h"

#include <algorithm>

namespace livebytes {

Placement place_entry_probe(Bytes function, std::uint64_t address, Cpu cpu, std::uint8_t arguments) {
  const std::vector<Instruction> code = decode(function, address, cpu);
  // Code that was not decoded could hold a branch back into the first block.
  const bool whole = !code.empty() && code.back().address + code.back().size == address + function.size();
  for (const Instruction& instruction : code) {
    const auto leads_here = [&](const Instruction& other) { return other.target == instruction.address; };
    if (instruction.address != address && (!whole || std::any_of(code.begin(), code.end(), leads_here))) break;
    if (instruction.emulated) return {instruction.address, true};
    if (!instruction.keeps_frame || (instruction.written_arguments & arguments) != 0) break;
  }
  return {address, false};
}

}  // namespace livebytes
