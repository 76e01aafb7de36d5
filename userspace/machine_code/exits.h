// Finds the instructions by which a function leaves, for functions that may not have a return probe.
#pragma once

#include <map>
#include <optional>

#include "abi/probe.h"
#include "elf/symbol_table.h"
#include "machine_code/instructions.h"

namespace livebytes {

struct CodeRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

struct FunctionExit {
  lb_operation operation = LB_OP_RETURN;
  bool emulated = false;
  std::uint8_t result_register = 0;  // for LB_OP_RETURN_SOON
};

class ExitFinder {
 public:
  // A jump to an outside function for which `is_probed` holds is no exit: that function's probes take over.
  ExitFinder(const ElfFile& file, std::function<bool(const std::string&)> is_probed);

  // By address. Follows tail calls within the file.
  Result<std::map<std::uint64_t, FunctionExit>> exits_of(std::uint64_t address, std::uint64_t size);

  // The function, and the cold parts that the compiler split from it.
  std::vector<CodeRange> parts_of(CodeRange function);
  // Whether any part of the function calls `callee`, directly or through the PLT.
  bool calls(CodeRange function, std::uint64_t callee);

 private:
  using Range = CodeRange;
  [[nodiscard]] std::vector<Instruction> code_of(Range range) const;
  // Where a jump out of a function leads: to more code of this file, or else to an exit of some kind.
  struct Destination {
    std::optional<Range> code;
    lb_operation exit = LB_OP_NONE;
  };

  [[nodiscard]] std::optional<Range> function_at(std::uint64_t address) const;
  Destination follow(const Instruction& jump);

  const ElfFile& file_;
  std::function<bool(const std::string&)> is_probed_;
  std::vector<Range> functions_;  // as the unwind information has them, which outlasts stripping
  std::optional<std::unordered_map<std::uint64_t, LinkedSlot>> slots_;
};

}  // namespace livebytes
