// Follows the values that a function was called with, forwards along all its paths.
#pragma once

#include "machine_code/flow_graph.h"

namespace livebytes {

// Where a value lies just before an instruction runs: a sum of registers, or the word at that address.
struct Operand {
  Sum sum;
  bool loads = false;

  bool operator==(const Operand&) const = default;
};

// What a register or a word of the stack frame holds.
struct Value {
  static constexpr Register kUnknown = 0xfe;

  Register origin = kUnknown;  // it is what this register had at the entry, plus `offset`; with none, just `offset`
  std::int64_t offset = 0;
  std::uint64_t least = 0;
  std::uint64_t most = UINT64_MAX;

  bool operator==(const Value&) const = default;
};

struct MachineState {
  std::array<Value, kRegisters> registers;
  std::map<std::int64_t, Value> frame;  // by offset from the stack pointer at the entry
  std::uint32_t possible_flags = ~0U;   // rows of a condition's table

  // Where to find what a register had at the entry, plus `offset`.
  [[nodiscard]] std::optional<Operand> find(Register origin, std::int64_t offset, const Convention& convention) const;
  [[nodiscard]] Value evaluate(const Sum& sum) const;
  bool operator==(const MachineState&) const = default;
};

// What is taken to be true, so as to leave out the paths of small requests.
struct Assumptions {
  std::uint64_t least_size = 0;
  Register size = kNoRegister;
  // An argument that, with `block_offset` added, is the address of one of glibc's blocks.
  Register block = kNoRegister;
  std::int64_t block_offset = 0;
  // Set for glibc, to read the number of bins in its thread cache.
  const CodeIndex* glibc = nullptr;
  // The function to which glibc's free left its cache until 2.40. Before it changes anything, the one variable of .bss
  // that it compares a size with is the limit of the fast bins.
  bool is_inner_free = false;
};

struct KnownValues {
  std::vector<std::optional<MachineState>> before;  // each node; unset where no path leads
  // The function hands out addresses in its frame, so any call or store may change its variables.
  bool shares_frame = false;

  [[nodiscard]] bool may_follow(const FlowGraph& graph, NodeId id, std::size_t edge) const;
};

KnownValues find_known_values(const FlowGraph& graph, const Assumptions& assumptions = {});

}  // namespace livebytes
