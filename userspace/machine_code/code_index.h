// The functions of one file: where each lies, and where its calls and jumps lead.
#pragma once

#include <functional>
#include <map>

#include "elf/symbol_table.h"
#include "machine_code/instructions.h"

namespace livebytes {

struct CodeRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool contains(std::uint64_t address) const { return address >= start && address < end; }
  bool operator<(const CodeRange& other) const { return std::pair(start, end) < std::pair(other.start, other.end); }
};

// Where a call or a jump leads. With neither field, that is computed as the program runs.
struct Destination {
  std::optional<std::uint64_t> address;  // if it is in this file
  std::optional<std::string> symbol;     // if the loader binds it; see LinkedSlot
};

class CodeIndex {
 public:
  // Gives up to `size` bytes at an address.
  using Reader = std::function<std::vector<std::uint8_t>(std::uint64_t address, std::uint64_t size)>;
  using SlotReader = std::function<std::unordered_map<std::uint64_t, LinkedSlot>()>;

  // The functions are as the unwind information has them, which outlasts stripping. The file must outlive this.
  explicit CodeIndex(const ElfFile& file);
  CodeIndex(Cpu cpu, Reader read, std::vector<CodeRange> functions, SlotReader read_slots = nullptr);

  [[nodiscard]] Cpu cpu() const { return cpu_; }
  [[nodiscard]] std::optional<std::uint64_t> initial_word(std::uint64_t address) const;

  [[nodiscard]] std::optional<CodeRange> function_at(std::uint64_t address) const;
  // For code with no unwind information, as musl's: from `address` to where it can no longer go on.
  std::optional<CodeRange> function_at_or_from(std::uint64_t address);
  // Whole ranges only, from their first byte: a probe in the middle of an instruction would corrupt it.
  Result<std::span<const Instruction>> code_of(CodeRange range);

  Destination follow(const Instruction& call_or_jump);
  bool may_return(const Destination& destination, int depth = 0);
  // For a function that is known to end the program, though its code has a way to return.
  void note_aborts(std::uint64_t address) { returns_[address] = false; }

  // For a file with restartable sequences. One that a trap interrupts starts again, after its probe has counted it, so
  // only the ways out of a function take probes.
  void note_restartable_code() { has_restartable_code_ = true; }
  // Counts instructions that are about to be analysed. False once the file has had its share.
  bool may_analyse(std::size_t instructions);

  // The function, and the cold parts that the compiler split from it.
  std::vector<CodeRange> parts_of(CodeRange function);
  // Whether any part of the function calls `callee`, directly or through the PLT.
  bool calls(CodeRange function, std::uint64_t callee);

 private:
  std::optional<CodeRange> guess_function_from(std::uint64_t address);
  [[nodiscard]] std::vector<Instruction> decode_start_of(CodeRange range) const;

  Cpu cpu_;
  Reader read_;
  std::vector<CodeRange> functions_;  // by start
  SlotReader read_slots_;
  std::optional<std::unordered_map<std::uint64_t, LinkedSlot>> slots_;
  std::map<CodeRange, std::vector<Instruction>> decoded_;
  std::uint64_t decoded_bytes_ = 0;
  std::uint64_t analysed_instructions_ = 0;
  bool has_restartable_code_ = false;
  std::map<std::uint64_t, std::optional<CodeRange>> guessed_;
  std::map<std::uint64_t, bool> returns_;
};

}  // namespace livebytes
