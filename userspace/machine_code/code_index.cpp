#include "machine_code/code_index.h"

#include <algorithm>

#include "unwind/eh_frame.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMaxFunctionBytes = 256 << 10;
constexpr std::uint64_t kMaxDecodedBytes = 4 << 20;
constexpr std::uint64_t kMaxAnalysedInstructions = 1 << 20;

std::vector<CodeRange> functions_of(const ElfFile& file) {
  std::vector<CodeRange> functions;
  const Section* section = file.section(".eh_frame");
  if (!section) return functions;
  const auto bytes = file.read(*section);
  if (!bytes) return functions;
  const auto frame = parse_eh_frame(*bytes, section->address);
  if (!frame) return functions;
  for (const FrameEntry& entry : frame->entries) functions.push_back({entry.start, entry.end});
  return functions;
}

bool never_returns(std::string_view symbol) {
  constexpr std::array<std::string_view, 12> kNames{
      "abort",       "exit",          "_exit",          "__assert_fail", "__stack_chk_fail", "__chk_fail",
      "__cxa_throw", "__cxa_rethrow", "_Unwind_Resume", "longjmp",       "_ZSt9terminatev",  "__cxa_call_unexpected"};
  return std::ranges::count(kNames, symbol) != 0 ||
         (symbol.starts_with("_ZSt") && symbol.find("__throw_") != std::string_view::npos);
}

}  // namespace

CodeIndex::CodeIndex(const ElfFile& file)
    : CodeIndex(
          file.cpu(), [&file](std::uint64_t address, std::uint64_t size) { return file.read_memory(address, size); },
          functions_of(file), [&file] { return read_linked_slots(file); }) {
  if (file.section("__rseq_cs")) note_restartable_code();
}

CodeIndex::CodeIndex(Cpu cpu, Reader read, std::vector<CodeRange> functions, SlotReader read_slots)
    : cpu_(cpu), read_(std::move(read)), functions_(std::move(functions)), read_slots_(std::move(read_slots)) {}

std::optional<std::uint64_t> CodeIndex::initial_word(std::uint64_t address) const {
  const std::vector<std::uint8_t> bytes = read_(address, sizeof(std::uint64_t));
  if (bytes.size() != sizeof(std::uint64_t)) return std::nullopt;
  return ByteReader(bytes).read<std::uint64_t>();
}

std::optional<CodeRange> CodeIndex::function_at(std::uint64_t address) const {
  const auto after =
      std::ranges::partition_point(functions_, [&](const CodeRange& range) { return range.start <= address; });
  if (after == functions_.begin() || address >= std::prev(after)->end) return std::nullopt;
  return *std::prev(after);
}

std::optional<CodeRange> CodeIndex::function_at_or_from(std::uint64_t address) {
  if (const auto function = function_at(address)) return function;
  const auto [guess, is_new] = guessed_.try_emplace(address);
  if (is_new) guess->second = guess_function_from(address);
  return guess->second;
}

std::optional<CodeRange> CodeIndex::guess_function_from(std::uint64_t address) {
  for (const std::uint64_t bytes : {512, 16 << 10}) {
    if ((decoded_bytes_ += bytes) > kMaxDecodedBytes) break;
    std::uint64_t furthest = address;
    for (const Instruction& instruction : decode_start_of({address, address + bytes})) {
      // An unconditional jump may be a tail call.
      if (instruction.flow == Flow::kBranch) furthest = std::max(furthest, instruction.target.value_or(0));
      const bool goes_on =
          instruction.flow == Flow::kNext || instruction.flow == Flow::kCall || instruction.flow == Flow::kBranch;
      if (!goes_on && instruction.end() > furthest) return CodeRange{address, instruction.end()};
    }
  }
  return std::nullopt;
}

std::vector<Instruction> CodeIndex::decode_start_of(CodeRange range) const {
  auto code = decode(read_(range.start, std::min(range.end - range.start, kMaxFunctionBytes)), range.start, cpu_);
  if (!has_restartable_code_) return code;
  for (Instruction& instruction : code) {
    const bool jumps_out = instruction.flow == Flow::kJump && !range.contains(instruction.target.value_or(0));
    if (instruction.flow != Flow::kReturn && !jumps_out) instruction.probing = Probing::kNever;
  }
  return code;
}

bool CodeIndex::may_analyse(std::size_t instructions) {
  return (analysed_instructions_ += instructions) <= kMaxAnalysedInstructions;
}

Result<std::span<const Instruction>> CodeIndex::code_of(CodeRange range) {
  const auto [entry, is_new] = decoded_.try_emplace(range);
  std::vector<Instruction>& code = entry->second;
  const std::uint64_t bytes = range.end - range.start;
  if (is_new && bytes <= kMaxFunctionBytes && (decoded_bytes_ += bytes) <= kMaxDecodedBytes)
    code = decode_start_of(range);
  if (!code.empty() && code.back().end() == range.end) return std::span<const Instruction>(code);
  const bool too_large = bytes > kMaxFunctionBytes || decoded_bytes_ > kMaxDecodedBytes;
  return Error(too_large ? "it has too much code" : "its code cannot be decoded");
}

Destination CodeIndex::follow(const Instruction& call_or_jump) {
  constexpr std::uint64_t kStubBytes = 12;
  const std::optional<std::uint64_t> target = call_or_jump.target;
  const auto slot = target ? stub_slot(read_(*target, kStubBytes), *target, cpu_) : call_or_jump.slot;
  if (!slot || !read_slots_) return {target};
  if (!slots_) slots_ = read_slots_();
  const auto linked = slots_->find(*slot);
  if (linked == slots_->end()) return {target};
  const auto& [symbol, address] = linked->second;
  return {address != 0 ? std::optional(address) : std::nullopt, symbol};
}

bool CodeIndex::may_return(const Destination& destination, int depth) {
  // Functions that never return are short, and decoding the others would take most of the time.
  constexpr std::uint64_t kLongestBytes = 1024;
  constexpr int kMaxDepth = 3;
  if (destination.symbol && never_returns(*destination.symbol)) return false;
  if (!destination.address || depth > kMaxDepth) return true;
  const auto [known, is_new] = returns_.try_emplace(*destination.address, true);
  const auto range = is_new ? function_at_or_from(*destination.address) : std::nullopt;
  if (!range || range->end - range->start > kLongestBytes) return known->second;
  const auto code = code_of(*range);
  const auto may_leave = [&](const Instruction& instruction) {
    return instruction.flow == Flow::kReturn ||
           (instruction.may_jump() && !range->contains(instruction.target.value_or(0)) &&
            may_return(follow(instruction), depth + 1));
  };
  return known->second = !code || (code->back().flow == Flow::kNext && !code->back().is_padding) ||
                         std::ranges::any_of(*code, may_leave);
}

std::vector<CodeRange> CodeIndex::parts_of(CodeRange function) {
  constexpr std::size_t kMaxParts = 8;
  std::vector<CodeRange> parts{function};
  for (const Instruction& instruction : decode_start_of(function)) {
    // An unconditional jump may be a tail call.
    if (instruction.flow != Flow::kBranch || !instruction.target) continue;
    const auto part = function_at(*instruction.target);
    const auto is_known = [&](const CodeRange& known) { return known.start == part->start; };
    if (part && parts.size() < kMaxParts && std::ranges::none_of(parts, is_known)) parts.push_back(*part);
  }
  return parts;
}

bool CodeIndex::calls(CodeRange function, std::uint64_t callee) {
  const auto calls_it = [&](const Instruction& instruction) {
    return instruction.flow == Flow::kCall && follow(instruction).address == callee;
  };
  return std::ranges::any_of(
      parts_of(function), [&](const CodeRange& part) { return std::ranges::any_of(decode_start_of(part), calls_it); });
}

}  // namespace livebytes
