#include "unwind/cfi_program.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <optional>

namespace livebytes {
namespace {

constexpr std::size_t kMaxRememberedStates = 16;
// Real ones are a few bytes, and each is run again for every entry that shares it.
constexpr std::size_t kMaxCommonProgramBytes = 256;
constexpr std::uint8_t kOperandBits = 0x3f;
constexpr std::uint8_t kNegateReturnSigningWithPc = 0x2c;

struct DwarfRegisters {
  std::uint64_t sp;
  std::uint64_t fp;
  std::uint64_t ra;
};

struct Saved {
  enum class How : std::uint8_t { kInRegister, kAtCfa, kAtFp, kUndefined, kOther };
  How how = How::kInRegister;
  std::int64_t offset = 0;
};

struct State {
  std::uint64_t cfa_register = 0;
  std::int64_t cfa_offset = 0;
  std::optional<lb_rule> cfa_expression;
  Saved fp;
  Saved ra;
};

bool fits(std::int64_t value) { return value == static_cast<std::int32_t>(value); }

// The linker's formula for a PLT stub: sp + 8 + ((pc & 15) >= N ? 8 : 0).
std::optional<lb_rule> match_plt(Bytes expression) {
  constexpr std::size_t kThreshold = 6;
  std::array<std::uint8_t, 11> formula{DW_OP_breg7, 8,        DW_OP_breg16, 0,         DW_OP_lit15, DW_OP_and,
                                       DW_OP_lit0,  DW_OP_ge, DW_OP_lit3,   DW_OP_shl, DW_OP_plus};
  if (expression.size() != formula.size()) return std::nullopt;
  formula[kThreshold] = expression[kThreshold];
  if (!std::equal(formula.begin(), formula.end(), expression.begin())) return std::nullopt;
  return lb_rule{.cfa_offset = 8,
                 .cfa_kind = LB_CFA_PLT,
                 .cfa_addend = static_cast<std::uint8_t>(expression[kThreshold] - DW_OP_lit0)};
}

// Functions that realign the stack keep the CFA in memory: *(register + offset) + addend.
lb_rule match_cfa_expression(Bytes expression, DwarfRegisters registers) {
  if (const auto plt = match_plt(expression)) return *plt;
  ByteReader reader(expression);
  const std::uint64_t base = reader.read<std::uint8_t>() - std::uint64_t{DW_OP_breg0};
  const std::int64_t offset = reader.sleb();
  bool known = reader.read<std::uint8_t>() == DW_OP_deref && (base == registers.sp || base == registers.fp);
  std::uint64_t addend = 0;
  if (!reader.done()) {
    known &= reader.read<std::uint8_t>() == DW_OP_plus_uconst;
    addend = reader.uleb();
  }
  if (!known || reader.failed() || !reader.done() || !fits(offset) || addend > UINT8_MAX) {
    return {.cfa_kind = LB_CFA_UNSUPPORTED};
  }
  return {.cfa_offset = static_cast<std::int32_t>(offset),
          .cfa_kind = static_cast<std::uint8_t>(base == registers.sp ? LB_CFA_AT_SP : LB_CFA_AT_FP),
          .cfa_addend = static_cast<std::uint8_t>(addend)};
}

Saved match_saved_expression(Bytes expression, DwarfRegisters registers) {
  ByteReader reader(expression);
  const bool from_fp = reader.read<std::uint8_t>() == DW_OP_breg0 + registers.fp;
  const std::int64_t offset = reader.sleb();
  return {from_fp && reader.done() && !reader.failed() ? Saved::How::kAtFp : Saved::How::kOther, offset};
}

lb_rule to_rule(const State& state, DwarfRegisters registers) {
  using How = Saved::How;
  if (state.ra.how == How::kUndefined) return {.cfa_kind = LB_CFA_FIRST_FRAME};
  lb_rule rule{.cfa_kind = LB_CFA_UNSUPPORTED};
  if (state.cfa_expression) {
    rule = *state.cfa_expression;
  } else if (fits(state.cfa_offset) && (state.cfa_register == registers.sp || state.cfa_register == registers.fp)) {
    rule.cfa_kind = state.cfa_register == registers.sp ? LB_CFA_SP : LB_CFA_FP;
    rule.cfa_offset = static_cast<std::int32_t>(state.cfa_offset);
  }
  const bool ra_known = state.ra.how == How::kInRegister || (state.ra.how == How::kAtCfa && fits(state.ra.offset));
  if (rule.cfa_kind == LB_CFA_UNSUPPORTED || !ra_known) return {.cfa_kind = LB_CFA_UNSUPPORTED};
  rule.ra_kind = state.ra.how == How::kAtCfa ? LB_SAVED_AT_CFA : LB_SAVED_IN_REGISTER;
  rule.ra_offset = static_cast<std::int32_t>(state.ra.offset);

  if ((state.fp.how == How::kAtCfa || state.fp.how == How::kAtFp) && fits(state.fp.offset)) {
    rule.fp_kind = state.fp.how == How::kAtCfa ? LB_SAVED_AT_CFA : LB_SAVED_AT_FP;
    rule.fp_offset = static_cast<std::int32_t>(state.fp.offset);
  } else if (state.fp.how != How::kInRegister) {
    rule.fp_kind = LB_SAVED_LOST;
  }
  return rule;
}

class Machine {
 public:
  Machine(const CommonEntry& common, Cpu cpu)
      : common_(common), registers_(cpu == Cpu::kX86 ? DwarfRegisters{7, 6, 16} : DwarfRegisters{31, 29, 30}) {}

  [[nodiscard]] lb_rule rule() const {
    // Some assembly keeps its return address in a register that the walker does not follow.
    const bool elsewhere = common_.return_register != registers_.ra && state_.ra.how == Saved::How::kInRegister;
    return elsewhere ? lb_rule{.cfa_kind = LB_CFA_UNSUPPORTED} : to_rule(state_, registers_);
  }
  void keep_as_initial() { initial_ = state_; }

  // Runs one instruction, and returns how far it moves the address.
  std::uint64_t step(ByteReader& reader) {
    const auto opcode = reader.read<std::uint8_t>();
    const std::uint8_t operand = opcode & kOperandBits;
    switch (opcode & ~kOperandBits) {
      case DW_CFA_advance_loc:
        return operand * common_.code_alignment;
      case DW_CFA_offset:
        save(operand, {Saved::How::kAtCfa, scaled(reader.uleb())});
        return 0;
      case DW_CFA_restore:
        restore(operand);
        return 0;
      default:
        break;
    }
    if (opcode == DW_CFA_advance_loc1) return reader.read<std::uint8_t>() * common_.code_alignment;
    if (opcode == DW_CFA_advance_loc2) return reader.read<std::uint16_t>() * common_.code_alignment;
    if (opcode == DW_CFA_advance_loc4) return reader.read<std::uint32_t>() * common_.code_alignment;
    if (!define_cfa(opcode, reader) && !change_state(opcode, reader) && !define_register(opcode, reader)) reader.fail();
    return 0;
  }

 private:
  [[nodiscard]] std::int64_t scaled(std::uint64_t factor) const {
    return static_cast<std::int64_t>(factor * static_cast<std::uint64_t>(common_.data_alignment));
  }

  void save(std::uint64_t number, Saved saved) {
    if (number == registers_.fp) state_.fp = saved;
    if (number == common_.return_register) state_.ra = saved;
  }

  void restore(std::uint64_t number) { save(number, number == registers_.fp ? initial_.fp : initial_.ra); }

  bool define_cfa(std::uint8_t opcode, ByteReader& reader) {
    const bool plain = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset;
    const bool factored = opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf;
    const bool names_register =
        opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_register;
    if (names_register) {
      state_.cfa_register = reader.uleb();
      state_.cfa_expression.reset();
    }
    if (plain) state_.cfa_offset = static_cast<std::int64_t>(reader.uleb());
    if (factored) state_.cfa_offset = scaled(reader.sleb());
    if (opcode == DW_CFA_def_cfa_expression) {
      state_.cfa_expression = match_cfa_expression(reader.take(reader.uleb()), registers_);
    }
    return plain || factored || names_register || opcode == DW_CFA_def_cfa_expression;
  }

  bool change_state(std::uint8_t opcode, ByteReader& reader) {
    switch (opcode) {
      case DW_CFA_remember_state:
        if (remembered_.size() == kMaxRememberedStates) return false;
        remembered_.push_back(state_);
        return true;
      case DW_CFA_restore_state:
        if (remembered_.empty()) return false;
        state_ = remembered_.back();
        remembered_.pop_back();
        return true;
      case DW_CFA_GNU_args_size:
        reader.uleb();
        return true;
      // The walker strips every return address, so it need not know which are signed.
      case DW_CFA_AARCH64_negate_ra_state:
      case kNegateReturnSigningWithPc:
      case DW_CFA_nop:
        return true;
      default:
        return false;
    }
  }

  bool define_register(std::uint8_t opcode, ByteReader& reader) {
    using How = Saved::How;
    const std::uint64_t number = reader.uleb();
    switch (opcode) {
      case DW_CFA_offset_extended:
        save(number, {How::kAtCfa, scaled(reader.uleb())});
        return true;
      case DW_CFA_offset_extended_sf:
        save(number, {How::kAtCfa, scaled(reader.sleb())});
        return true;
      case DW_CFA_restore_extended:
        restore(number);
        return true;
      case DW_CFA_undefined:
        save(number, {How::kUndefined});
        return true;
      case DW_CFA_same_value:
        save(number, {How::kInRegister});
        return true;
      case DW_CFA_expression:
        save(number, match_saved_expression(reader.take(reader.uleb()), registers_));
        return true;
      case DW_CFA_val_expression:
        reader.take(reader.uleb());
        save(number, {How::kOther});
        return true;
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        reader.uleb();
        save(number, {How::kOther});
        return true;
      default:
        return false;
    }
  }

  const CommonEntry& common_;
  DwarfRegisters registers_;
  State state_;
  State initial_;
  std::vector<State> remembered_;
};

}  // namespace

void run_cfi_program(const FrameEntry& entry, Cpu cpu,
                     const std::function<void(std::uint64_t, const lb_rule&)>& report) {
  if (entry.common->signal_frame) return report(entry.start, {.cfa_kind = LB_CFA_SIGNAL});
  Machine machine(*entry.common, cpu);
  ByteReader preamble(entry.common->program);
  if (entry.common->program.size() > kMaxCommonProgramBytes) preamble.fail();
  while (!preamble.done()) machine.step(preamble);
  machine.keep_as_initial();

  std::uint64_t address = entry.start;
  ByteReader reader(entry.program);
  if (preamble.failed()) reader.fail();
  while (!reader.done()) {
    const std::uint64_t advance = machine.step(reader);
    if (advance == 0) continue;
    report(address, machine.rule());
    if (advance >= entry.end - address) return;
    address += advance;
  }
  report(address, reader.failed() ? lb_rule{.cfa_kind = LB_CFA_UNSUPPORTED} : machine.rule());
}

}  // namespace livebytes
