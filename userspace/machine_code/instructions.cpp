#include "machine_code/instructions.h"

namespace livebytes {

const Convention& convention_of(Cpu cpu) {
  // Above is no carry and not zero; below is a carry and not zero.
  static constexpr Convention kX86{.arguments = {LB_X86_DI, LB_X86_SI, LB_X86_DX, LB_X86_CX, LB_X86_R8, LB_X86_R9},
                                   .result = LB_X86_AX,
                                   .stack_pointer = LB_X86_SP,
                                   .frame_pointer = LB_X86_BP,
                                   .link_register = kNoRegister,
                                   .kept_by_calls = ((2U << LB_X86_BX) - 1) | 1U << LB_X86_SP,
                                   .flags_if_above = 0x05050505,
                                   .flags_if_below = 0x0a0a0a0a};
  // arm64's carry is the other way round. Calls keep x19 to x29.
  static constexpr Convention kArm64{.arguments = {0, 1, 2, 3, 4, 5},
                                     .result = 0,
                                     .stack_pointer = 31,
                                     .frame_pointer = 29,
                                     .link_register = 30,
                                     .kept_by_calls = 0xbff80000,
                                     .flags_if_above = 0x0c0c,
                                     .flags_if_below = 0x0303};
  return cpu == Cpu::kX86 ? kX86 : kArm64;
}

std::vector<Instruction> decode(Bytes code, std::uint64_t address, Cpu cpu) {
  return cpu == Cpu::kX86 ? decode_x86(code, address) : decode_arm64(code, address);
}

std::optional<std::uint64_t> stub_slot(Bytes code, std::uint64_t address, Cpu cpu) {
  if (cpu == Cpu::kX86) {
    // [endbr64;] jmp *slot
    for (const Instruction& instruction : decode_x86(code, address)) {
      if (instruction.flow == Flow::kJump) return instruction.slot;
      const bool does_nothing = instruction.flow == Flow::kNext && instruction.effects.empty() && !instruction.clobbers;
      if (!does_nothing || instruction.address != address) break;
    }
    return std::nullopt;
  }
  // [bti c;] adrp x16, page; ldr x17, [x16, offset]
  ByteReader reader(code, address);
  auto page = reader.read<std::uint32_t>();
  if (page == 0xd503245f) page = reader.read<std::uint32_t>();
  const std::uint64_t here = (reader.address() - 4) & ~0xfffULL;
  const auto load = reader.read<std::uint32_t>();
  if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) return std::nullopt;
  const std::int64_t pages = (static_cast<std::int32_t>(page << 8) >> 13) * 4LL + (page >> 29 & 3);
  return here + pages * 4096 + (load >> 10 & 0xfff) * 8ULL;
}

}  // namespace livebytes
