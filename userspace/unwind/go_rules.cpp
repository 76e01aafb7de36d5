#include "unwind/go_rules.h"

#include <algorithm>
#include <cstring>

#include "golang/function_table.h"

namespace livebytes {
namespace {

constexpr lb_rule kByFramePointer{.cfa_offset = 16,
                                  .fp_offset = -16,
                                  .ra_offset = -8,
                                  .cfa_kind = LB_CFA_FP,
                                  .fp_kind = LB_SAVED_AT_CFA,
                                  .ra_kind = LB_SAVED_AT_CFA};

// For a function whose frame has this size, given its stack pointer.
lb_rule by_stack_pointer(Cpu cpu, std::int32_t frame_bytes) {
  const bool pushes = cpu == Cpu::kX86;
  // On arm64, the return address is at the stack pointer, and the frame pointer just below.
  const std::int32_t return_address = pushes ? -8 : -frame_bytes;
  return {.cfa_offset = frame_bytes + (pushes ? 8 : 0),
          .fp_offset = return_address - 8,
          .ra_offset = return_address,
          .cfa_kind = LB_CFA_SP,
          .fp_kind = static_cast<__u8>(frame_bytes != 0 ? LB_SAVED_AT_CFA : LB_SAVED_IN_REGISTER),
          .ra_kind = static_cast<__u8>(frame_bytes != 0 || pushes ? LB_SAVED_AT_CFA : LB_SAVED_IN_REGISTER)};
}

// asmcgocall runs C on the thread's own stack, and leaves two words there by which it finds the goroutine's again.
lb_rule back_to_goroutine(const ElfFile& file, const golang::Function& function, std::int32_t frame_bytes) {
  constexpr std::uint64_t kLongestCode = 1024;
  lb_rule rule = by_stack_pointer(file.cpu(), frame_bytes);
  rule.cfa_kind = LB_CFA_GOROUTINE;
  if (file.cpu() == Cpu::kArm64) return rule;
  // Their place differs by release. The first `mov %rdi, N(%rsp)` stores the upper one.
  constexpr std::array<std::uint8_t, 4> kStore{0x48, 0x89, 0x7c, 0x24};
  const auto code = file.read_memory(function.start, std::min(function.end - function.start, kLongestCode));
  const auto store = std::search(code.begin(), code.end(), kStore.begin(), kStore.end());
  if (code.end() - store <= std::ssize(kStore) || store[kStore.size()] < 8) return {};
  rule.cfa_addend = store[kStore.size()] - 8;
  return rule;
}

}  // namespace

Result<std::vector<RuleRange>> go_rules(const ElfFile& file) {
  constexpr std::int32_t kLargestFrame = 1 << 30;
  std::vector<RuleRange> ranges;
  const auto table = golang::FunctionTable::open(file);
  if (!table) return ranges;
  LB_TRY(table->for_each([&](const golang::Function& function, std::int32_t frame_bytes) {
    lb_rule rule = frame_bytes == 0 ? by_stack_pointer(file.cpu(), 0) : kByFramePointer;
    if (function.is_first_frame()) {
      rule = {.cfa_kind = LB_CFA_FIRST_FRAME};
    } else if (function.switches_stacks()) {
      const bool calls_c = frame_bytes < kLargestFrame && table->name_of(function) == "runtime.asmcgocall";
      rule = calls_c ? back_to_goroutine(file, function, frame_bytes) : lb_rule{};
    }
    const bool continues = !ranges.empty() && ranges.back().end == function.start &&
                           std::memcmp(&ranges.back().rule, &rule, sizeof(rule)) == 0;
    (continues ? ranges.back() : ranges.emplace_back(RuleRange{function.start, 0, rule})).end = function.end;
  }));
  return ranges;
}

}  // namespace livebytes
