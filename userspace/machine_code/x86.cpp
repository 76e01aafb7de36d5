// Describes x86-64 instructions. Capstone's own record of written registers has gaps, so an instruction that is not
// listed here is taken to change everything.
#include <capstone.h>

#include <algorithm>
#include <bit>

#include "machine_code/instructions.h"

namespace livebytes {
namespace {

using Kind = Effect::Kind;

// Holds the memory operand of a comparison.
constexpr Register kTemporary = 16;

template <typename T>
bool is_one_of(T value, std::initializer_list<T> choices) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

// None for all but the general registers, of any width.
Register number_of(x86_reg name) {
  constexpr std::array<std::array<x86_reg, 5>, 16> kNames{{
      {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
      {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
      {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
      {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
      {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
      {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
      {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
      {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
      {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
      {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
      {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
      {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
      {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
      {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
      {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
      {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
  }};
  static constexpr auto kNumbers = [&] {
    std::array<Register, X86_REG_ENDING> numbers{};
    numbers.fill(kNoRegister);
    for (std::size_t number = 0; number < kNames.size(); ++number) {
      for (const x86_reg alias : kNames.at(number)) numbers.at(alias) = number;
    }
    numbers.at(X86_REG_INVALID) = kNoRegister;
    return numbers;
  }();
  return kNumbers.at(name);
}

// From the low four bits of a conditional instruction's opcode.
lb_condition condition_of(unsigned code) {
  // The rows in which each flag is set.
  constexpr std::uint32_t kCarry = 0xaaaaaaaa;
  constexpr std::uint32_t kParity = 0xcccccccc;
  constexpr std::uint32_t kZero = 0xf0f0f0f0;
  constexpr std::uint32_t kSign = 0xff00ff00;
  constexpr std::uint32_t kOverflow = 0xffff0000;
  constexpr std::array kTables{
      kOverflow, kCarry, kZero, kCarry | kZero, kSign, kParity, kSign ^ kOverflow, kZero | (kSign ^ kOverflow)};
  const std::uint32_t table = kTables.at(code >> 1 & 7);
  return {.table = code & 1 ? ~table : table};
}

class X86Describer {
 public:
  explicit X86Describer(const cs_insn& decoded)
      : decoded_(decoded),
        id_(static_cast<x86_insn>(decoded.id)),
        detail_(decoded.detail->x86),
        to_(detail_.operands[0]),
        from_(detail_.operands[1]),
        out_{.address = decoded.address, .size = static_cast<std::uint8_t>(decoded.size)} {}

  Instruction describe() && {
    if (!describe_flow() && !describe_move() && !describe_arithmetic() && !describe_writes()) {
      out_.clobbers = ~0U;
      add({Kind::kStoreUnknown});
    }
    out_.has_lock_prefix = decoded_.bytes[0] == X86_PREFIX_LOCK;
    out_.probing = probing();
    return std::move(out_);
  }

 private:
  [[nodiscard]] bool is(std::initializer_list<x86_insn> ids) const { return is_one_of(id_, ids); }
  [[nodiscard]] bool in_group(std::uint8_t group) const {
    return std::ranges::count(std::span(decoded_.detail->groups, decoded_.detail->groups_count), group) != 0;
  }
  void add(const Effect& effect) { out_.effects.push_back(effect); }

  // None unless it is a whole general register.
  static Register whole(const cs_x86_op& operand) {
    return operand.type == X86_OP_REG && operand.size == 8 ? number_of(operand.reg) : kNoRegister;
  }

  // Unset for thread-local storage.
  [[nodiscard]] std::optional<Sum> address_of(const cs_x86_op& operand) const {
    const x86_op_mem& memory = operand.mem;
    if (operand.type != X86_OP_MEM || is_one_of(memory.segment, {X86_REG_FS, X86_REG_GS}) || detail_.addr_size != 8)
      return std::nullopt;
    if (memory.base == X86_REG_RIP)
      return Sum{.offset = wrapping_add(static_cast<std::int64_t>(out_.end()), memory.disp), .moves_with_file = true};
    const Register index = number_of(memory.index);
    const auto shift = static_cast<std::uint8_t>(index == kNoRegister ? 0 : std::countr_zero<unsigned>(memory.scale));
    return Sum{number_of(memory.base), index, shift, memory.disp};
  }

  void write(const cs_x86_op& operand, Register value = kNoRegister) {
    if (operand.type == X86_OP_REG && number_of(operand.reg) != kNoRegister)
      out_.clobbers |= 1U << number_of(operand.reg);
    if (operand.type != X86_OP_MEM) return;
    constexpr std::uint8_t kWidest = 64;
    const std::optional<Sum> address = address_of(operand);
    add(address ? Effect{Kind::kStore, value, operand.size != 0 ? operand.size : kWidest, *address}
                : Effect{Kind::kStoreUnknown});
  }

  void move_stack(std::int64_t bytes) { add({.reg = LB_X86_SP, .sum = {.base = LB_X86_SP, .offset = bytes}}); }

  void pop(Register to) {
    add({.kind = Kind::kLoad, .reg = to, .sum = {.base = LB_X86_SP}});
    move_stack(8);
  }

  bool describe_flow() {
    if (id_ == X86_INS_RET) {
      out_.flow = Flow::kReturn;
      return true;
    }
    if (is({X86_INS_UD2, X86_INS_HLT, X86_INS_INT3})) {
      out_.flow = Flow::kStop;
      return out_.is_padding = true;
    }
    const bool loops = is({X86_INS_LOOP, X86_INS_LOOPE, X86_INS_LOOPNE});
    if (id_ != X86_INS_CALL && !in_group(CS_GRP_JUMP) && !loops) return false;
    out_.flow = id_ == X86_INS_CALL ? Flow::kCall : id_ == X86_INS_JMP ? Flow::kJump : Flow::kBranch;
    out_.keeps_flags = id_ != X86_INS_CALL;
    if (loops) out_.clobbers = 1U << LB_X86_CX;
    if (to_.type == X86_OP_IMM) out_.target = to_.imm;
    if (to_.type == X86_OP_MEM && to_.mem.base == X86_REG_RIP) out_.slot = out_.end() + to_.mem.disp;
    if ((detail_.opcode[0] & 0xf0) == 0x70) out_.condition = condition_of(detail_.opcode[0]);
    if (detail_.opcode[0] == 0x0f && (detail_.opcode[1] & 0xf0) == 0x80)
      out_.condition = condition_of(detail_.opcode[1]);
    return true;
  }

  bool describe_move() {
    const Register to = whole(to_);
    const bool to_general = to_.type == X86_OP_REG && number_of(to_.reg) != kNoRegister && to_.size >= 4;
    const bool moves = is({X86_INS_MOV, X86_INS_MOVABS});
    const std::optional<Sum> address = detail_.op_count == 2 ? address_of(from_) : std::nullopt;
    if (is({X86_INS_NOP, X86_INS_ENDBR64})) {
      out_.is_padding = id_ == X86_INS_NOP;
    } else if (id_ == X86_INS_PUSH && detail_.prefix[2] == 0 && to != LB_X86_SP) {
      move_stack(-8);
      add({.kind = Kind::kStore, .reg = to, .sum = {.base = LB_X86_SP}});
    } else if (id_ == X86_INS_POP && to != kNoRegister && to != LB_X86_SP) {
      pop(to);
    } else if (id_ == X86_INS_LEAVE && decoded_.size == 1) {
      add({.reg = LB_X86_SP, .sum = {.base = LB_X86_BP}});
      pop(LB_X86_BP);
    } else if (moves && to != kNoRegister && whole(from_) != kNoRegister) {
      add({.reg = to, .sum = {.base = whole(from_)}});
    } else if (moves && to_general && from_.type == X86_OP_IMM) {
      add({.reg = number_of(to_.reg), .sum = {.offset = to_.size == 8 ? from_.imm : from_.imm & UINT32_MAX}});
    } else if ((moves || id_ == X86_INS_LEA) && to != kNoRegister && address) {
      add({.kind = moves ? Kind::kLoad : Kind::kSet, .reg = to, .sum = *address});
    } else if (moves || is({X86_INS_LEA, X86_INS_MOVZX, X86_INS_MOVSX, X86_INS_MOVSXD})) {
      write(to_, moves ? whole(from_) : kNoRegister);
    } else if (in_group(X86_GRP_CMOV) && to != kNoRegister && whole(from_) != kNoRegister) {
      out_.condition = condition_of(detail_.opcode[1]);
      add({.kind = Kind::kSelect, .reg = to, .sum = {whole(from_), to}});
    } else {
      return false;
    }
    return out_.keeps_flags = true;
  }

  // Unset if the operand is neither 64 bits wide nor a constant.
  std::optional<Sum> compared(const cs_x86_op& operand) {
    if (operand.type == X86_OP_IMM) return Sum{.offset = operand.imm};
    if (whole(operand) != kNoRegister) return Sum{whole(operand)};
    const std::optional<Sum> address = operand.size == 8 ? address_of(operand) : std::nullopt;
    if (!address) return std::nullopt;
    add({.kind = Kind::kLoad, .reg = kTemporary, .sum = *address});
    return Sum{kTemporary};
  }

  bool describe_arithmetic() {
    if (id_ == X86_INS_CMP) {
      const std::optional<Sum> left = compared(to_);
      const std::optional<Sum> right = compared(from_);
      if (left && right) add({.kind = Kind::kCompare, .reg = left->base, .sum = *right});
      return true;
    }
    if (detail_.op_count != 2 || to_.type != X86_OP_REG) return false;
    const Register to = whole(to_);
    const bool by_constant = to != kNoRegister && from_.type == X86_OP_IMM;
    if (id_ == X86_INS_XOR && from_.type == X86_OP_REG && from_.reg == to_.reg && to_.size >= 4) {
      add({.reg = number_of(to_.reg)});
    } else if (id_ == X86_INS_ADD && to != kNoRegister && whole(from_) != kNoRegister) {
      add({.reg = to, .sum = {to, whole(from_)}});
    } else if (by_constant && is({X86_INS_ADD, X86_INS_SUB})) {
      add({.reg = to, .sum = {.base = to, .offset = id_ == X86_INS_ADD ? from_.imm : wrapping_add(~from_.imm, 1)}});
    } else if (by_constant && id_ == X86_INS_AND) {
      add({.kind = Kind::kMask, .reg = to, .sum = {.base = to, .offset = from_.imm}});
    } else if (by_constant && id_ == X86_INS_SHR) {
      add({.kind = Kind::kShiftRight, .reg = to, .sum = {.base = to, .offset = from_.imm & 63}});
    } else {
      return false;
    }
    return true;
  }

  // Vector instructions write their first operand, but for those that compare strings or store by a mask.
  [[nodiscard]] bool is_plain_vector() const {
    const std::string_view name = decoded_.mnemonic;
    const auto is_vector = [](const cs_x86_op& operand) {
      return operand.type == X86_OP_REG && operand.reg >= X86_REG_XMM0 && operand.reg <= X86_REG_ZMM31;
    };
    return std::ranges::any_of(std::span(detail_.operands, detail_.op_count), is_vector) &&
           name.find("str") == std::string_view::npos && name.find("maskmov") == std::string_view::npos &&
           name.find("scatter") == std::string_view::npos;
  }

  // For instructions whose results are of no interest.
  bool describe_writes() {
    const std::string_view name = decoded_.mnemonic;
    constexpr std::uint32_t kAxAndDx = 1U << LB_X86_AX | 1U << LB_X86_DX;
    if (is({X86_INS_TEST, X86_INS_BT, X86_INS_PAUSE, X86_INS_VZEROUPPER}) || name.starts_with("prefetch")) return true;
    if (is({X86_INS_MUL, X86_INS_DIV, X86_INS_IDIV, X86_INS_CDQ, X86_INS_CQO, X86_INS_CDQE, X86_INS_RDTSC}) ||
        (id_ == X86_INS_IMUL && detail_.op_count == 1)) {
      out_.clobbers = kAxAndDx;
    } else if (is({X86_INS_XCHG, X86_INS_XADD, X86_INS_CMPXCHG})) {
      write(to_);
      write(from_);
      if (id_ == X86_INS_CMPXCHG) out_.clobbers |= 1U << LB_X86_AX;
    } else if (is({X86_INS_STOSB, X86_INS_STOSD, X86_INS_STOSQ, X86_INS_MOVSB, X86_INS_MOVSQ, X86_INS_SYSCALL})) {
      out_.clobbers = kAxAndDx | 1U << LB_X86_CX | 1U << LB_X86_SI | 1U << LB_X86_DI | 1U << LB_X86_R11;
      add({Kind::kStoreUnknown});
    } else if (is({X86_INS_ADD,  X86_INS_SUB,  X86_INS_ADC,  X86_INS_SBB,   X86_INS_AND,   X86_INS_OR,    X86_INS_XOR,
                   X86_INS_INC,  X86_INS_DEC,  X86_INS_NEG,  X86_INS_NOT,   X86_INS_SHL,   X86_INS_SHR,   X86_INS_SAR,
                   X86_INS_ROL,  X86_INS_ROR,  X86_INS_BSF,  X86_INS_BSR,   X86_INS_LZCNT, X86_INS_TZCNT, X86_INS_IMUL,
                   X86_INS_SHLX, X86_INS_SHRX, X86_INS_SARX, X86_INS_BSWAP, X86_INS_ANDN,  X86_INS_POPCNT}) ||
               (is({X86_INS_BTS, X86_INS_BTR, X86_INS_BTC}) && to_.type == X86_OP_REG) || in_group(X86_GRP_CMOV) ||
               name.starts_with("set") || is_plain_vector()) {
      write(to_);
    } else {
      return false;
    }
    return true;
  }

  // The kernel goes by the encoding, and refuses some prefixed forms.
  [[nodiscard]] Probing probing() const {
    constexpr std::uint8_t kHighRegister = 0x41;
    constexpr std::uint8_t kBoundsPrefix = 0xf2;
    const std::uint8_t* bytes = decoded_.bytes;
    if ((bytes[bytes[0] == kHighRegister ? 1 : 0] & 0xf8) == 0x50) return Probing::kEmulated;  // push
    if (bytes[0] == kBoundsPrefix) ++bytes;
    const bool conditional = (bytes[0] & 0xf0) == 0x70 || (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80);
    if (conditional || bytes[0] == 0xe9 || bytes[0] == 0xeb) return Probing::kEmulated;
    // A call is left out, as the kernel would push its return address without telling a shadow stack.
    const bool plain = is({X86_INS_MOV, X86_INS_MOVZX, X86_INS_LEA, X86_INS_ADD, X86_INS_SUB, X86_INS_AND, X86_INS_XOR,
                           X86_INS_TEST, X86_INS_CMP, X86_INS_POP, X86_INS_JMP, X86_INS_RET, X86_INS_ENDBR64});
    const bool prefixed =
        detail_.prefix[0] == X86_PREFIX_LOCK || !is_one_of<int>(detail_.prefix[1], {0, X86_PREFIX_FS});
    return plain && !prefixed ? Probing::kStepped : Probing::kNever;
  }

  const cs_insn& decoded_;
  const x86_insn id_;
  const cs_x86& detail_;
  const cs_x86_op& to_;
  const cs_x86_op& from_;
  Instruction out_;
};

}  // namespace

std::vector<Instruction> decode_x86(Bytes code, std::uint64_t address) {
  std::vector<Instruction> instructions;
  csh decoder = 0;
  if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK) return instructions;
  cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
  cs_insn* decoded = cs_malloc(decoder);
  const std::uint8_t* next = code.data();
  // No compiler emits the instruction of two zeros, so they are data.
  const auto is_data = [&](std::size_t left) { return left >= 2 && next[0] == 0 && next[1] == 0; };
  for (std::size_t left = code.size();
       left != 0 && !is_data(left) && cs_disasm_iter(decoder, &next, &left, &address, decoded);) {
    instructions.push_back(X86Describer(*decoded).describe());
  }
  cs_free(decoded, 1);
  cs_close(&decoder);
  return instructions;
}

}  // namespace livebytes
