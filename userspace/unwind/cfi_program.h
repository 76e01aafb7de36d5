// Runs DWARF call frame instructions, keeping only what the walker needs: the CFA, frame pointer and return address.
#pragma once

#include <functional>

#include "abi/unwind.h"
#include "elf/elf_file.h"
#include "unwind/eh_frame.h"

namespace livebytes {

// Reports, in rising order, each address of the entry from which a rule holds.
// What cannot be read or expressed becomes LB_CFA_UNSUPPORTED, so that a walk stops there rather than go wrong.
void run_cfi_program(const FrameEntry& entry, Cpu cpu,
                     const std::function<void(std::uint64_t, const lb_rule&)>& report);

}  // namespace livebytes
