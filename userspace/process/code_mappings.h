// Where a process has code that a binary describes: its files', copies of those, and the kernel's vDSO.
#pragma once

#include "process/process_image.h"

namespace livebytes {

inline constexpr const char* kVdsoPath = "[vdso]";

struct CodeMapping {
  Mapping mapping;                   // as the loader made it
  Mapping source;                    // what to open
  std::vector<AddressRange> copied;  // the offsets in the file of all code that runs from a copy
};

// In order of address.
std::vector<CodeMapping> find_code_mappings(const ProcessImage& process, std::span<const Mapping> mappings);

// The one that the kernel gives to every 64-bit process, this one too. Reading a target's would make it larger.
Result<UniqueFd> open_own_vdso();

}  // namespace livebytes
