// An .eh_frame section, and a walk by its table over a stack that is made of the same bytes.
#include "tests/fuzz/targets.h"
#include "unwind/unwind_table.h"
#include "unwind/walk.h"

namespace {
constexpr std::uint64_t kStackAddress = 0x7000;
const livebytes::UnwindTable* walked_table = nullptr;
livebytes::Bytes walked_stack;
}  // namespace

static long walk_read_memory(void* to, __u32 size, __u64 address) {
  if (address < kStackAddress || address - kStackAddress >= walked_stack.size()) return -1;
  const livebytes::Bytes rest = walked_stack.subspan(address - kStackAddress);
  std::memset(to, 0, size);
  std::memcpy(to, rest.data(), std::min<std::size_t>(size, rest.size()));
  return 0;
}

static long walk_retry_copy(walk* /*walk*/) { return -1; }

static __u32 walk_table_word(__u32 index) { return walked_table->words.at(index); }

namespace livebytes::fuzz {
namespace {

void walk_from(std::uint64_t pc, const UnwindTable& table) {
  constexpr int kFrames = 32;
  const lb_code code{.first_page = table.first_page, .page_count = table.page_count};
  walk state{.registers = {.pc = pc, .sp = kStackAddress, .fp = kStackAddress + 16, .lr = pc, .interrupted = 1},
             .address_mask = 0xffff};
  for (int frame = 0; frame < kFrames; ++frame) {
    state.place.rule = table.rules.at(walk_find_rule(&code, walk_lookup_pc(&state.registers)));
    if (walk_is_signal_trampoline(state.registers.pc)) state.place.rule.cfa_kind = LB_CFA_SIGNAL;
    if (walk_step(&state) != WALK_CONTINUE) return;
  }
}

}  // namespace

void unwind(Bytes input) {
  constexpr std::size_t kWalks = 32;
  walked_stack = input;
  for (const Cpu cpu : {Cpu::kX86, Cpu::kArm64}) {
    const auto table = build_unwind_table(input, 0x2000, cpu, 0x1040);
    if (!table || table->words.empty()) continue;
    walked_table = &*table;
    const auto rows = std::span(table->words).subspan(table->page_count + 1);
    for (const std::uint32_t row : rows.first(std::min(rows.size(), kWalks))) {
      walk_from(std::uint64_t{table->first_page} << LB_PAGE_SHIFT | row >> 16, *table);
    }
  }
}

}  // namespace livebytes::fuzz
