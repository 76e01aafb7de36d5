#include "machine_code/exits.h"

#include <algorithm>
#include <set>

#include "unwind/eh_frame.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMaxCodeBytes = 256 << 10;
constexpr std::uint64_t kStubBytes = 24;

// x86-64 must single-step a `ret`, but emulates the branch of the stack protector's check, which no return avoids.
// That serves if the result is by then in a register that the epilogue merely copies.
std::optional<std::pair<std::uint64_t, FunctionExit>> guard_check_before(const std::vector<Instruction>& code,
                                                                         const Instruction& ret) {
  std::size_t first = &ret - code.data();
  while (first > 0 && code[first - 1].in_epilogue) --first;
  if (first < 2 || code[first - 1].flow != Flow::kBranch || !code[first - 1].emulated ||
      !code[first - 2].reads_stack_guard)
    return std::nullopt;
  const auto enters_epilogue = [&](const Instruction& other) {
    return other.target >= code[first].address && other.target <= ret.address;
  };
  if (std::any_of(code.begin(), code.end(), enters_epilogue)) return std::nullopt;
  // Only the move of the stack pointer may come before the copy: a pop could change the register.
  const std::size_t copy = code[first].result_from || code[first].size <= 2 ? first : first + 1;
  if (copy >= code.size() || !code[copy].result_from) return std::nullopt;
  return std::pair(code[first - 1].address, FunctionExit{LB_OP_RETURN_SOON, true, *code[copy].result_from});
}

}  // namespace

ExitFinder::ExitFinder(const ElfFile& file, std::function<bool(const std::string&)> is_probed)
    : file_(file), is_probed_(std::move(is_probed)) {
  const Section* section = file.section(".eh_frame");
  if (!section) return;
  const auto bytes = file.read(*section);
  if (!bytes) return;
  const auto frame = parse_eh_frame(*bytes, section->address);
  if (!frame) return;
  for (const FrameEntry& entry : frame->entries) functions_.push_back({entry.start, entry.end});
}

std::optional<ExitFinder::Range> ExitFinder::function_at(std::uint64_t address) const {
  const auto after = std::partition_point(functions_.begin(), functions_.end(),
                                          [&](const Range& range) { return range.start <= address; });
  if (after == functions_.begin() || address >= std::prev(after)->end) return std::nullopt;
  return *std::prev(after);
}

std::vector<Instruction> ExitFinder::code_of(Range range) const {
  return decode(file_.read_memory(range.start, std::min(range.end - range.start, kMaxCodeBytes)), range.start,
                file_.cpu());
}

std::vector<CodeRange> ExitFinder::parts_of(CodeRange function) {
  constexpr std::size_t kMaxParts = 8;
  std::vector<CodeRange> parts{function};
  for (const Instruction& instruction : code_of(function)) {
    // An unconditional jump may be a tail call.
    if (instruction.flow != Flow::kBranch || !instruction.target) continue;
    const auto part = function_at(*instruction.target);
    const auto is_known = [&](const CodeRange& known) { return known.start == part->start; };
    if (part && parts.size() < kMaxParts && std::none_of(parts.begin(), parts.end(), is_known)) parts.push_back(*part);
  }
  return parts;
}

bool ExitFinder::calls(CodeRange function, std::uint64_t callee) {
  for (const CodeRange& part : parts_of(function)) {
    for (const Instruction& instruction : code_of(part)) {
      if (instruction.flow != Flow::kCall) continue;
      if (const auto code = follow(instruction).code; code && code->start == callee) return true;
    }
  }
  return false;
}

ExitFinder::Destination ExitFinder::follow(const Instruction& jump) {
  std::optional<std::uint64_t> target = jump.target;
  const auto slot = target ? stub_slot(file_.read_memory(*target, kStubBytes), *target, file_.cpu()) : jump.slot;
  if (slot) {
    if (!slots_) slots_ = read_linked_slots(file_);
    const auto linked = slots_->find(*slot);
    if (linked == slots_->end()) return {.exit = LB_OP_ESCAPE};
    const std::string& name = linked->second.symbol;
    if (name.empty() || name == "memset" || name == "memcpy" || name == "memmove") {
      return {.exit = jump.flow == Flow::kJump ? LB_OP_RETURN_FIRST : LB_OP_ESCAPE};
    }
    if (is_probed_(name)) return {};
    target = linked->second.address;
  }
  const auto code = target ? function_at(*target) : std::nullopt;
  return {code, code ? LB_OP_NONE : LB_OP_ESCAPE};
}

Result<std::map<std::uint64_t, FunctionExit>> ExitFinder::exits_of(std::uint64_t address, std::uint64_t size) {
  std::map<std::uint64_t, FunctionExit> exits;
  std::vector<Range> pending{function_at(address).value_or(Range{address, address + size})};
  std::set<std::uint64_t> seen{pending.front().start};
  for (std::uint64_t total = 0; !pending.empty();) {
    const Range range = pending.back();
    pending.pop_back();
    const std::uint64_t length = range.end - range.start;
    if (length > kMaxCodeBytes || (total += length) > kMaxCodeBytes) return Error("it has too much code");
    // Whole functions, from their first byte: a probe in the middle of an instruction would corrupt it.
    const auto code = code_of(range);
    if (code.empty() || code.back().address + code.back().size != range.end) return Error("its code cannot be decoded");
    for (const Instruction& instruction : code) {
      if (instruction.flow == Flow::kReturn) {
        const auto early = range.start == address ? guard_check_before(code, instruction) : std::nullopt;
        exits.insert(early.value_or(std::pair(instruction.address, FunctionExit{LB_OP_RETURN, instruction.emulated})));
      }
      if (instruction.flow != Flow::kJump && instruction.flow != Flow::kBranch) continue;
      if (instruction.target && *instruction.target >= range.start && *instruction.target < range.end) continue;
      // arm64 kernels refuse to probe a branch that they do not emulate, such as a return that checks a signature.
      if (file_.cpu() == Cpu::kArm64 && !instruction.emulated) return Error("it leaves by an authenticated branch");
      const Destination destination = follow(instruction);
      if (destination.code && seen.insert(destination.code->start).second) pending.push_back(*destination.code);
      if (destination.exit != LB_OP_NONE) exits[instruction.address] = {destination.exit, instruction.emulated};
    }
  }
  return exits;
}

}  // namespace livebytes
