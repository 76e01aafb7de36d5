// Decodes machine code into the few facts that decide where a probe may go.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "abi/point.h"
#include "base/byte_reader.h"
#include "elf/elf_file.h"

namespace livebytes {

// Numbered as in abi/point.h.
using Register = std::uint8_t;
inline constexpr std::size_t kRegisters = 32;
inline constexpr Register kNoRegister = 0xff;

// base + (index << shift) + offset, where a missing register counts as 0.
struct Sum {
  Register base = kNoRegister;
  Register index = kNoRegister;
  std::uint8_t shift = 0;
  std::int64_t offset = 0;
  bool moves_with_file = false;  // the offset is an ELF address

  bool operator==(const Sum&) const = default;
};

// Addresses and registers wrap around.
constexpr std::int64_t wrapping_add(std::int64_t left, std::int64_t right) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(left) + static_cast<std::uint64_t>(right));
}

// One step of an instruction. Every value has 64 bits; narrower results are clobbers.
struct Effect {
  enum class Kind : std::uint8_t {
    kSet,           // reg = sum
    kLoad,          // reg = *sum
    kStore,         // *sum = reg, over `bytes`; with no reg, what is stored is unknown
    kStoreUnknown,  // to any address but those of the stack frame
    kMask,          // reg = base & offset
    kShiftRight,    // reg = base >> offset
    kSelect,        // reg = the instruction's condition ? base : index
    kCompare,       // the flags of reg - sum
  };
  Kind kind = Kind::kSet;
  Register reg = kNoRegister;
  std::uint8_t bytes = 8;
  Sum sum;
};

enum class Flow : std::uint8_t { kNext, kCall, kBranch, kJump, kReturn, kStop };

enum class Probing : std::uint8_t {
  kNever,     // a kernel may refuse it or get it wrong
  kStepped,   // the kernel single-steps it, which takes a second trap
  kEmulated,  // by every supported kernel
};

struct Instruction {
  std::uint64_t address = 0;
  std::uint8_t size = 0;
  Flow flow = Flow::kNext;
  Probing probing = Probing::kNever;
  bool is_padding = false;
  bool keeps_flags = false;
  bool signs_return_address = false;
  bool has_lock_prefix = false;           // which glibc jumps over while a process has one thread
  std::optional<std::uint64_t> target;    // of a direct call, branch or jump
  std::optional<std::uint64_t> slot;      // where a call or jump through memory finds its target
  std::optional<lb_condition> condition;  // of a branch or a selection
  std::vector<Effect> effects;            // in order
  std::uint32_t clobbers = 0;             // a bit for each register that is unknown after them

  [[nodiscard]] std::uint64_t end() const { return address + size; }
  [[nodiscard]] bool may_jump() const { return flow == Flow::kJump || flow == Flow::kBranch; }
};

// A CPU's calling convention.
struct Convention {
  std::array<Register, LB_MAX_ARGUMENTS> arguments;
  Register result;
  Register stack_pointer;
  Register frame_pointer;
  Register link_register;  // none where a call pushes its return address
  std::uint32_t kept_by_calls;
  // The rows of a condition's table that can follow an unsigned comparison whose left side is above or below its right.
  std::uint32_t flags_if_above;
  std::uint32_t flags_if_below;

  [[nodiscard]] std::int64_t call_pushes_bytes() const { return link_register == kNoRegister ? 8 : 0; }
};

const Convention& convention_of(Cpu cpu);

// These stop at the first bytes that are no instruction.
std::vector<Instruction> decode(Bytes code, std::uint64_t address, Cpu cpu);
std::vector<Instruction> decode_x86(Bytes code, std::uint64_t address);
std::vector<Instruction> decode_arm64(Bytes code, std::uint64_t address);

// The slot through which a PLT stub jumps, if `code` begins with one.
std::optional<std::uint64_t> stub_slot(Bytes code, std::uint64_t address, Cpu cpu);

}  // namespace livebytes
