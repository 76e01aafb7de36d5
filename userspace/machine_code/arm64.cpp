// Describes arm64 instructions. It needs no decoder: each class is a fixed pattern of bits. Capstone 4 also lacks the
// pointer-authentication and atomic instructions that allocators contain.
#include <bit>

#include "machine_code/instructions.h"

namespace livebytes {
namespace {

class Arm64Describer {
 public:
  Arm64Describer(std::uint32_t word, std::uint64_t address) : word_(word), out_{.address = address, .size = 4} {}

  Instruction describe() && {
    if (!describe_branch() && !describe_system() && !describe_memory() && !describe_arithmetic()) {
      out_.clobbers = ~0U;
      add({Effect::Kind::kStoreUnknown});
    }
    return std::move(out_);
  }

 private:
  static constexpr Register kStackOrZero = 31;

  [[nodiscard]] bool is(std::uint32_t mask, std::uint32_t bits) const { return (word_ & mask) == bits; }
  [[nodiscard]] std::uint32_t field(int lowest, int width) const { return word_ >> lowest & ((1U << width) - 1); }
  [[nodiscard]] std::int64_t signed_field(int lowest, int width) const {
    return static_cast<std::int32_t>(word_ << (32 - lowest - width)) >> (32 - width);
  }
  // Register 31 is the stack pointer in some places, and reads as zero in others.
  [[nodiscard]] Register or_stack(int lowest) const { return field(lowest, 5); }
  [[nodiscard]] Register or_zero(int lowest) const {
    return or_stack(lowest) == kStackOrZero ? kNoRegister : or_stack(lowest);
  }

  void clobber(Register reg) { out_.clobbers |= reg == kNoRegister ? 0 : 1U << reg; }
  void add(const Effect& effect) {
    const bool stores = effect.kind == Effect::Kind::kStore || effect.kind == Effect::Kind::kStoreUnknown;
    if (stores || effect.reg != kNoRegister) out_.effects.push_back(effect);
  }

  [[nodiscard]] static lb_condition condition_of(std::uint32_t code) {
    // The rows in which each flag is set.
    constexpr std::uint32_t kV = 0xaaaa;
    constexpr std::uint32_t kC = 0xcccc;
    constexpr std::uint32_t kZ = 0xf0f0;
    constexpr std::uint32_t kN = 0xff00;
    constexpr std::array kTables{kZ, kC, kN, kV, kC & ~kZ, ~(kN ^ kV), ~(kN ^ kV) & ~kZ, ~0U};
    const std::uint32_t table = kTables.at(code >> 1);
    return {.table = (code & 1 && code != 15 ? ~table : table) & 0xffff};
  }

  void branch(Flow flow, int lowest = 0, int width = 0) {
    out_.flow = flow;
    out_.probing = Probing::kEmulated;
    out_.keeps_flags = flow != Flow::kCall;
    if (width != 0) out_.target = out_.address + 4 * signed_field(lowest, width);
  }

  void branch_on_bits(std::uint64_t mask, int width) {
    branch(Flow::kBranch, 5, width);
    if (or_zero(0) != kNoRegister && or_zero(0) != LB_ZERO_REGISTER)
      out_.condition = {mask, field(24, 1) ? 2U : 1U, or_zero(0)};
  }

  bool describe_branch() {
    if (is(0x7c000000, 0x14000000)) {  // b, bl
      branch(field(31, 1) ? Flow::kCall : Flow::kJump, 0, 26);
    } else if (is(0xff000000, 0x54000000)) {  // b.cond, and bc.cond, which kernels do not emulate
      branch(Flow::kBranch, 5, 19);
      out_.condition = condition_of(field(0, 4));
      if (field(4, 1)) out_.probing = Probing::kNever;
    } else if (is(0x7e000000, 0x34000000)) {  // cbz, cbnz
      branch_on_bits(field(31, 1) ? UINT64_MAX : UINT32_MAX, 19);
    } else if (is(0x7e000000, 0x36000000)) {  // tbz, tbnz
      branch_on_bits(1ULL << (field(31, 1) << 5 | field(19, 5)), 14);
    } else if (is(0xfe000000, 0xd6000000)) {  // br, blr, ret, and their forms that authenticate, which kernels refuse
      const bool returns = is(0xffffffff, 0xd65f03c0) || is(0xfffffbff, 0xd65f0bff);
      branch(returns ? Flow::kReturn : field(21, 2) == 1 ? Flow::kCall : Flow::kJump);
      if (!is(0xff9ffc1f, 0xd61f0000)) out_.probing = Probing::kNever;
    } else if (is(0xffe0001f, 0xd4200000) || is(0xffff0000, 0)) {  // brk, udf
      out_.flow = Flow::kStop;
      out_.is_padding = true;
    } else {
      return false;
    }
    // Kernels emulate a call without telling a guarded control stack.
    if (out_.flow == Flow::kCall) out_.probing = Probing::kNever;
    return true;
  }

  bool describe_system() {
    if (is(0xfffff01f, 0xd503201f)) {  // Hints. Signing changes only bits of the return address that the probes mask.
      out_.is_padding = word_ == 0xd503201f;
      out_.signs_return_address = is(0xffffff1f, 0xd503231f);
      out_.keeps_flags = true;
      if (!out_.is_padding) out_.clobbers = 3U << 16;
    } else if (is(0xfff00000, 0xd5300000)) {  // mrs
      clobber(or_zero(0));
      out_.keeps_flags = true;
    } else if (is(0xfffff01f, 0xd503301f) || is(0xfff80000, 0xd5080000)) {  // barriers, cache maintenance
      add({Effect::Kind::kStoreUnknown});
    } else {
      return false;
    }
    return true;
  }

  // One register of a load or a store.
  void transfer(bool loads, Register reg, std::uint8_t bytes, const Sum& address) {
    const bool vector = field(26, 1);
    const bool whole = bytes == 8 && !vector;
    if (!loads) return add({Effect::Kind::kStore, whole ? reg : kNoRegister, bytes, address});
    if (whole) return add({Effect::Kind::kLoad, reg, bytes, address});
    if (!vector) clobber(reg);
  }

  void move_base(std::int64_t bytes) { add({.reg = or_stack(5), .sum = {.base = or_stack(5), .offset = bytes}}); }

  void describe_pair() {
    const auto bytes = static_cast<std::uint8_t>(4U << (field(26, 1) ? field(30, 2) : field(31, 1)));
    const std::int64_t offset = signed_field(15, 7) * bytes;
    const bool after = field(23, 2) == 1;
    // The register that replaces the base must be loaded last.
    const int first = or_stack(0) == or_stack(5) ? 1 : 0;
    for (const int half : {first, 1 - first}) {
      transfer(field(22, 1), or_zero(10 * half), bytes,
               {.base = or_stack(5), .offset = (after ? 0 : offset) + std::int64_t{half} * bytes});
    }
    if (field(23, 1)) move_base(offset);
  }

  bool describe_single() {
    const bool quad = field(26, 1) && field(23, 1);
    const auto scale = static_cast<std::uint8_t>(quad ? 4 : field(30, 2));
    const bool loads = field(26, 1) ? field(22, 1) : field(22, 2) != 0;
    const bool prefetches = is(0xc4800000, 0xc0800000);
    const Register reg = prefetches ? kNoRegister : or_zero(0);
    Sum address{.base = or_stack(5)};
    bool writes_back = false;
    if (field(24, 1)) {
      address.offset = std::int64_t{field(10, 12)} << scale;
    } else if (!field(21, 1)) {
      writes_back = field(10, 1);
      if (field(10, 2) != 1) address.offset = signed_field(12, 9);
    } else if (is(0x0000ec00, 0x00006800) && or_zero(16) != kNoRegister) {
      address.index = or_zero(16);
      address.shift = field(12, 1) ? scale : 0;
    } else {
      return false;
    }
    transfer(loads, reg, 1U << scale, address);
    if (writes_back) move_base(signed_field(12, 9));
    return true;
  }

  bool describe_memory() {
    if (!is(0x0a000000, 0x08000000)) return false;
    const bool pair = is(0x38000000, 0x28000000) && !is(0xc4400000, 0x40000000);
    if (pair) describe_pair();
    if (pair || (is(0x38000000, 0x38000000) && describe_single())) {
      out_.probing = Probing::kStepped;
      return out_.keeps_flags = true;
    }
    // Atomics, and rarer forms. Any field may name a register that is written, or the first of two.
    for (const int lowest : {0, 10, 16}) clobber(or_zero(lowest));
    if (field(16, 5) < kStackOrZero - 1) clobber(field(16, 5) + 1);
    clobber(or_stack(5));
    add({Effect::Kind::kStoreUnknown});
    return true;
  }

  // Of a logical instruction whose pattern has 64 bits: a run of ones, rotated.
  [[nodiscard]] std::int64_t bit_mask() const {
    return static_cast<std::int64_t>(std::rotr((std::uint64_t{2} << field(10, 6)) - 1, static_cast<int>(field(16, 6))));
  }

  // Returns false where the result is of no interest.
  bool describe_result() {
    const std::int64_t constant = std::int64_t{field(10, 12)} << (12 * field(22, 1));
    if (is(0x1f000000, 0x10000000)) {  // adr, adrp
      const std::int64_t offset = signed_field(5, 19) * 4 + field(29, 2);
      const std::uint64_t from = field(31, 1) ? out_.address & ~0xfffULL : out_.address;
      add({.reg = or_zero(0),
           .sum = {.offset = static_cast<std::int64_t>(from + offset * (field(31, 1) ? 4096 : 1)),
                   .moves_with_file = true}});
      out_.probing = Probing::kEmulated;
    } else if (is(0xbf800000, 0x91000000)) {  // add, sub
      add({.reg = or_stack(0), .sum = {.base = or_stack(5), .offset = field(30, 1) ? -constant : constant}});
    } else if (is(0xffe0ffe0, 0xaa0003e0)) {  // mov
      add({.reg = or_zero(0), .sum = {.base = or_zero(16)}});
    } else if (is(0xffe00000, 0x8b000000) && or_zero(16) != kNoRegister) {  // add of a register, shifted left
      add({.reg = or_zero(0), .sum = {or_zero(5), or_zero(16), static_cast<std::uint8_t>(field(10, 6))}});
    } else if (is(0x7fe00000, 0x52800000)) {  // movz
      add({.reg = or_zero(0), .sum = {.offset = field(5, 16)}});
    } else if (is(0xffc00000, 0x92400000)) {  // and
      add({.kind = Effect::Kind::kMask, .reg = or_stack(0), .sum = {.base = or_zero(5), .offset = bit_mask()}});
    } else if (is(0xffc0fc00, 0xd340fc00)) {  // lsr
      add({.kind = Effect::Kind::kShiftRight, .reg = or_zero(0), .sum = {.base = or_zero(5), .offset = field(16, 6)}});
    } else if (is(0xffe00c00, 0x9a800000)) {  // csel
      out_.condition = condition_of(field(12, 4));
      add({.kind = Effect::Kind::kSelect, .reg = or_zero(0), .sum = {or_zero(5), or_zero(16)}});
    } else {
      if (is(0xff80001f, 0xf100001f))
        add({.kind = Effect::Kind::kCompare, .reg = or_stack(5), .sum = {.offset = constant}});
      if (is(0xffe0fc1f, 0xeb00001f))
        add({.kind = Effect::Kind::kCompare, .reg = or_zero(5), .sum = {.base = or_zero(16)}});
      return false;
    }
    return true;
  }

  bool describe_arithmetic() {
    const bool with_constant = is(0x1c000000, 0x10000000);
    const bool vector = is(0x0e000000, 0x0e000000);
    if (!with_constant && !vector && !is(0x0e000000, 0x0a000000)) return false;
    if (!vector) out_.probing = Probing::kStepped;
    out_.keeps_flags = describe_result();
    // A conditional comparison has flags where the others name their result.
    if (out_.keeps_flags || is(0x3fe00410, 0x3a400000)) return true;
    const bool logic_without_flags = is(0x1f800000, 0x12000000) && field(29, 2) != 3;
    const bool may_write_stack =
        logic_without_flags || is(0x3f000000, 0x11000000) || is(0x3fe00000, 0x0b200000) || is(0xffe0fc00, 0x9ac01000);
    clobber(may_write_stack ? or_stack(0) : or_zero(0));
    return true;
  }

  const std::uint32_t word_;
  Instruction out_;
};

// ldxr, stxr, and their forms for pairs and with ordering.
bool is_exclusive(std::uint32_t word) { return (word & 0x3fa00000) == 0x08000000 || (word & 0xbfa00000) == 0x88200000; }

}  // namespace

std::vector<Instruction> decode_arm64(Bytes code, std::uint64_t address) {
  std::vector<Instruction> instructions;
  // A trap between an exclusive load and its store would fail the store at every try. They are at most this far apart.
  constexpr std::uint64_t kLongestExclusiveBytes = 128;
  std::uint64_t exclusive_until = 0;
  for (ByteReader reader(code, address); reader.rest().size() >= 4;) {
    const std::uint64_t place = reader.address();
    const auto word = reader.read<std::uint32_t>();
    Instruction& instruction = instructions.emplace_back(Arm64Describer(word, place).describe());
    if (place < exclusive_until && instruction.flow != Flow::kReturn) instruction.probing = Probing::kNever;
    if (is_exclusive(word)) exclusive_until = word >> 22 & 1 ? place + kLongestExclusiveBytes : 0;
  }
  return instructions;
}

}  // namespace livebytes
