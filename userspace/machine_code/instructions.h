// Decodes machine code into the few facts that decide where a probe may go.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/byte_reader.h"
#include "elf/elf_file.h"

namespace livebytes {

enum class Flow : std::uint8_t { kNext, kCall, kBranch, kJump, kReturn, kStop };

struct Instruction {
  std::uint64_t address = 0;
  std::uint8_t size = 0;
  Flow flow = Flow::kNext;
  std::optional<std::uint64_t> target;  // of a direct call, branch or jump
  std::optional<std::uint64_t> slot;    // where a jump through memory finds its target
  // Every supported kernel emulates it under a probe, which saves the second trap of a single step.
  bool emulated = false;
  // It is known to leave the stack pointer, frame pointer and return address alone.
  bool keeps_frame = false;
  bool reads_stack_guard = false;
  // It only pops the frame, or copies the register `result_from` (by its place in pt_regs) into the result's.
  bool in_epilogue = false;
  std::optional<std::uint8_t> result_from;
  std::uint8_t written_arguments = 0;  // a bit for each argument register
};

// Stops at the first bytes that are no instruction.
std::vector<Instruction> decode(Bytes code, std::uint64_t address, Cpu cpu);

// The slot through which a PLT stub jumps, if `code` begins with one.
std::optional<std::uint64_t> stub_slot(Bytes code, std::uint64_t address, Cpu cpu);

}  // namespace livebytes
