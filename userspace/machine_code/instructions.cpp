#include "machine_code/instructions.h"

#include <capstone.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace livebytes {
namespace {

template <typename T>
bool is_one_of(T value, std::initializer_list<T> choices) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

// Capstone's own record of written registers has gaps, so only instructions that write their first operand or
// nothing are trusted.
void note_x86_writes(const cs_insn& decoded, Instruction& instruction) {
  const auto id = static_cast<x86_insn>(decoded.id);
  instruction.keeps_frame = is_one_of(id, {X86_INS_ENDBR64, X86_INS_NOP, X86_INS_TEST, X86_INS_CMP});
  const cs_x86_op& first = decoded.detail->x86.operands[0];
  if (!is_one_of(id, {X86_INS_MOV, X86_INS_MOVABS, X86_INS_MOVZX, X86_INS_MOVSXD, X86_INS_LEA, X86_INS_XOR, X86_INS_AND,
                      X86_INS_OR, X86_INS_ADD, X86_INS_SUB, X86_INS_SHL, X86_INS_SHR}) ||
      first.type != X86_OP_REG) {
    return;
  }
  constexpr std::array<std::array<x86_reg, 2>, 6> kArguments{{{X86_REG_RDI, X86_REG_EDI},
                                                              {X86_REG_RSI, X86_REG_ESI},
                                                              {X86_REG_RDX, X86_REG_EDX},
                                                              {X86_REG_RCX, X86_REG_ECX},
                                                              {X86_REG_R8, X86_REG_R8D},
                                                              {X86_REG_R9, X86_REG_R9D}}};
  for (std::size_t index = 0; index < kArguments.size(); ++index) {
    if (first.reg == kArguments[index][0] || first.reg == kArguments[index][1]) {
      instruction.written_arguments = 1U << index;
    }
  }
  instruction.keeps_frame =
      instruction.written_arguments != 0 ||
      is_one_of(first.reg, {X86_REG_RAX, X86_REG_EAX, X86_REG_R10, X86_REG_R10D, X86_REG_R11, X86_REG_R11D});
}

// The kernel goes by the encoding, and refuses to probe some prefixed forms at all.
bool is_emulated_x86(const cs_insn& decoded) {
  constexpr std::uint8_t kHighRegister = 0x41;
  constexpr std::uint8_t kBoundsPrefix = 0xf2;
  const std::uint8_t* bytes = decoded.bytes;
  if ((bytes[bytes[0] == kHighRegister ? 1 : 0] & 0xf8) == 0x50) return true;  // push
  if (bytes[0] == kBoundsPrefix) ++bytes;
  const bool conditional = (bytes[0] & 0xf0) == 0x70 || (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80);
  return conditional || is_one_of<int>(bytes[0], {0xe8, 0xe9, 0xeb});  // call, jmp
}

void note_x86_epilogue(const cs_insn& decoded, Instruction& instruction) {
  constexpr std::int64_t kStackGuardOffset = 0x28;
  constexpr std::array kSaved{X86_REG_R15, X86_REG_R14, X86_REG_R13, X86_REG_R12, X86_REG_RBP, X86_REG_RBX};
  const auto id = static_cast<x86_insn>(decoded.id);
  const cs_x86& detail = decoded.detail->x86;
  const cs_x86_op& to = detail.operands[0];
  const cs_x86_op& from = detail.operands[1];
  instruction.reads_stack_guard = detail.op_count == 2 && from.type == X86_OP_MEM && from.mem.segment == X86_REG_FS &&
                                  from.mem.disp == kStackGuardOffset;
  if (detail.op_count == 0 || to.type != X86_OP_REG) return;
  if (id == X86_INS_MOV && to.reg == X86_REG_RAX && from.type == X86_OP_REG) {
    const auto* source = std::find(kSaved.begin(), kSaved.end(), from.reg);
    if (source != kSaved.end()) instruction.result_from = source - kSaved.begin();
  }
  instruction.in_epilogue = instruction.result_from || (id == X86_INS_POP && to.reg != X86_REG_RAX) ||
                            (to.reg == X86_REG_RSP && is_one_of(id, {X86_INS_ADD, X86_INS_LEA}));
}

Instruction describe_x86(csh decoder, const cs_insn& decoded) {
  Instruction instruction{.address = decoded.address, .size = static_cast<std::uint8_t>(decoded.size)};
  const cs_x86& detail = decoded.detail->x86;
  const auto id = static_cast<x86_insn>(decoded.id);
  if (id == X86_INS_RET) {
    instruction.flow = Flow::kReturn;
  } else if (id == X86_INS_CALL) {
    instruction.flow = Flow::kCall;
  } else if (cs_insn_group(decoder, &decoded, CS_GRP_JUMP) ||
             is_one_of(id, {X86_INS_LOOP, X86_INS_LOOPE, X86_INS_LOOPNE})) {
    instruction.flow = id == X86_INS_JMP ? Flow::kJump : Flow::kBranch;
  } else if (is_one_of(id, {X86_INS_UD2, X86_INS_HLT, X86_INS_INT3})) {
    instruction.flow = Flow::kStop;
  }
  if (instruction.flow == Flow::kNext) {
    instruction.emulated = is_emulated_x86(decoded);
    note_x86_writes(decoded, instruction);
    note_x86_epilogue(decoded, instruction);
  } else if (instruction.flow != Flow::kReturn && detail.op_count == 1 && detail.operands[0].type == X86_OP_IMM) {
    instruction.target = detail.operands[0].imm;
    instruction.emulated = is_emulated_x86(decoded);
  } else if (instruction.flow != Flow::kReturn && detail.operands[0].type == X86_OP_MEM &&
             detail.operands[0].mem.base == X86_REG_RIP) {
    instruction.slot = decoded.address + decoded.size + detail.operands[0].mem.disp;
  }
  return instruction;
}

std::vector<Instruction> decode_x86(Bytes code, std::uint64_t address) {
  std::vector<Instruction> instructions;
  csh decoder = 0;
  if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK) return instructions;
  cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
  cs_insn* decoded = cs_malloc(decoder);
  const std::uint8_t* next = code.data();
  for (std::size_t left = code.size(); left != 0 && cs_disasm_iter(decoder, &next, &left, &address, decoded);) {
    instructions.push_back(describe_x86(decoder, *decoded));
  }
  cs_free(decoded, 1);
  cs_close(&decoder);
  return instructions;
}

// arm64 needs no decoder: each class of instruction is a fixed pattern of bits. Capstone 4 also lacks the
// pointer-authentication and atomic instructions that allocators contain.
struct Arm64Class {
  std::uint32_t mask;
  std::uint32_t bits;
  Flow flow;
  bool emulated;
  int offset_shift;  // where the word offset of the target lies, and its width
  int offset_bits;
  bool writes_only_first;  // it writes the register in its low five bits, and nothing else
};

constexpr std::array kArm64Classes{
    Arm64Class{0xfc000000, 0x14000000, Flow::kJump, true, 0, 26},        // b
    Arm64Class{0xfc000000, 0x94000000, Flow::kCall, true, 0, 26},        // bl
    Arm64Class{0xff000010, 0x54000000, Flow::kBranch, true, 5, 19},      // b.cond
    Arm64Class{0xff000010, 0x54000010, Flow::kBranch, false, 5, 19},     // bc.cond
    Arm64Class{0x7e000000, 0x34000000, Flow::kBranch, true, 5, 19},      // cbz, cbnz
    Arm64Class{0x7e000000, 0x36000000, Flow::kBranch, true, 5, 14},      // tbz, tbnz
    Arm64Class{0xfffffc1f, 0xd65f0000, Flow::kReturn, true},             // ret
    Arm64Class{0xfffffc1f, 0xd61f0000, Flow::kJump, true},               // br
    Arm64Class{0xfffffc1f, 0xd63f0000, Flow::kCall, true},               // blr
    Arm64Class{0xfe000000, 0xd6000000, Flow::kJump, false},              // branches that authenticate: not for probes
    Arm64Class{0xffe0001f, 0xd4200000, Flow::kStop, false},              // brk
    Arm64Class{0x1f000000, 0x10000000, Flow::kNext, true, 0, 0, true},   // adr, adrp
    Arm64Class{0x1c000000, 0x10000000, Flow::kNext, false, 0, 0, true},  // arithmetic with a constant
    Arm64Class{0x1e000000, 0x0a000000, Flow::kNext, false, 0, 0, true},  // logic, addition and moves of registers
    Arm64Class{0xfff00000, 0xd5300000, Flow::kNext, false, 0, 0, true},  // mrs
    Arm64Class{0xbfc00000, 0xb9400000, Flow::kNext, false, 0, 0, true},  // ldr with no write-back
};

Instruction describe_arm64(std::uint32_t word, std::uint64_t address) {
  constexpr std::uint32_t kNop = 0xd503201f;
  constexpr std::uint32_t kBranchTargetForCalls = 0xd503245f;
  constexpr std::uint32_t kFirstSavedRegister = 19;
  Instruction instruction{.address = address, .size = 4, .keeps_frame = word == kNop || word == kBranchTargetForCalls};
  const auto* found = std::find_if(kArm64Classes.begin(), kArm64Classes.end(),
                                   [&](const Arm64Class& kind) { return (word & kind.mask) == kind.bits; });
  if (found == kArm64Classes.end()) return instruction;
  instruction.flow = found->flow;
  instruction.emulated = found->emulated;
  if (found->offset_bits != 0) {
    const auto field = static_cast<std::int32_t>(word << (32 - found->offset_shift - found->offset_bits));
    instruction.target = address + 4 * static_cast<std::int64_t>(field >> (32 - found->offset_bits));
  }
  if (found->writes_only_first) {
    const std::uint32_t written = word & 31;
    // Register 31 is the stack pointer, except in a comparison, which sets flags and discards its result.
    const bool adds_or_subtracts = is_one_of(word & 0x3f000000, {0x31000000U, 0x2b000000U});
    const bool tests_bits = (word & 0x7f800000) == 0x72000000 || (word & 0x7f000000) == 0x6a000000;
    const bool compares = written == 31 && (adds_or_subtracts || tests_bits);
    instruction.keeps_frame = written < kFirstSavedRegister || compares;
    instruction.written_arguments = written < 8 ? 1U << written : 0;
  }
  return instruction;
}

}  // namespace

std::vector<Instruction> decode(Bytes code, std::uint64_t address, Cpu cpu) {
  if (cpu == Cpu::kX86) return decode_x86(code, address);
  std::vector<Instruction> instructions;
  for (ByteReader reader(code, address); reader.rest().size() >= 4;) {
    const std::uint64_t place = reader.address();
    instructions.push_back(describe_arm64(reader.read<std::uint32_t>(), place));
  }
  return instructions;
}

std::optional<std::uint64_t> stub_slot(Bytes code, std::uint64_t address, Cpu cpu) {
  if (cpu == Cpu::kX86) {
    for (const Instruction& instruction : decode_x86(code, address)) {
      if (!instruction.keeps_frame || instruction.written_arguments != 0 || instruction.address != address)
        return instruction.slot;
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
