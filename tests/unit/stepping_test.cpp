// Random x86-64 functions are run an instruction at a time on the real CPU, and their points must tell each call truly.
#if defined(__x86_64__)

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <cstring>
#include <random>

#include "machine_code/placement.h"
#include "tests/unit/machine_code.h"

// Calls its third argument with the first two, the trap flag set, and a known frame pointer.
asm(R"(.pushsection .text
call_stepping:
  push %rbp
  mov $0x5eed, %ebp
  mov $3, %r8d
  pushf
  orq $0x100, (%rsp)
  popf
  call *%rdx
after_stepping:
  pushf
  andq $~0x100, (%rsp)
  popf
  pop %rbp
  ret
.popsection)");

extern "C" {
__attribute__((visibility("hidden"))) std::uint64_t call_stepping(std::uint64_t size, std::uint64_t other,
                                                                  void* function);
__attribute__((visibility("hidden"))) void after_stepping();
}

namespace livebytes::test {
namespace {

class RandomFunction {
 public:
  explicit RandomFunction(std::mt19937& random) : random_(random) {
    put({0x55, 0x53, 0x48, 0x83, 0xec, 0x18});  // push rbp; push rbx; sub rsp, 24
    const std::size_t blocks = 2 + pick(7);
    for (std::size_t block = 0; block < blocks; ++block) {
      starts_.push_back(code.size());
      for (std::size_t count = pick(4); count != 0; --count) put_statement();
      put_ending(block, blocks);
    }
    size = code.size();
    starts_.push_back(size);
    put({0x48, 0x8d, 0x04, 0x37, 0x31, 0xff, 0x31, 0xf6, 0x31, 0xd2, 0xc3});  // a callee that changes what it may
    for (const auto& [end, block] : jumps_) {
      const auto distance = static_cast<std::int32_t>(starts_.at(std::min(block, blocks)) - end);
      std::memcpy(&code.at(end - 4), &distance, 4);
    }
  }

  std::vector<std::uint8_t> code;
  std::size_t size = 0;  // without the callee

 private:
  std::size_t pick(std::size_t choices) { return random_() % choices; }
  int any_register() { return std::array{0, 0, 2, 3, 5, 6, 7}.at(pick(7)); }  // rax, rdx, rbx, rbp, rsi, rdi
  void put(std::initializer_list<int> bytes) { code.insert(code.end(), bytes.begin(), bytes.end()); }
  void put_jump(std::initializer_list<int> opcode, std::size_t block) {
    put(opcode);
    put({0, 0, 0, 0});
    jumps_.emplace_back(code.size(), block);
  }

  void put_statement() {
    const int to = any_register();
    const int from = any_register();
    const int pair = 0xc0 | from << 3 | to;
    const int slot = 8 * static_cast<int>(pick(3));
    switch (pick(14)) {
      case 0:
        return put({0x48, 0x83, 0xc0 | to, 0x10});  // add to, 16
      case 1:
        return put({0x31, 0xc0 | to << 3 | to});  // xor to, to
      case 2:
        return put({0x48, 0x01, pair});  // add to, from
      case 3:
        return put({0x48, 0x8d, 0x44 | to << 3, 0xc0 | from << 3 | any_register(), 0xf8});  // lea
      case 4:
        return put({0x48, 0x89, 0x44 | from << 3, 0x24, slot});  // mov [rsp + slot], from
      case 5:
        return put({0x48, 0x8b, 0x44 | to << 3, 0x24, slot});  // mov to, [rsp + slot]
      case 6:
        return put({0x89, 0x44 | from << 3, 0x24, slot + 4});  // half a word of the frame
      case 7:
        return put({0x89, pair});  // half a register
      case 8:
        return put({0x48, 0x87, pair});  // xchg
      case 9:
        return put({0x48, 0x0f, 0x40 | static_cast<int>(pick(16)), pair});  // cmov
      case 10:
        return put_jump({0xe8}, SIZE_MAX);
      default:
        return put({0x48, 0x89, pair});  // mov to, from
    }
  }

  void put_ending(std::size_t block, std::size_t blocks) {
    const std::size_t kind = block + 1 == blocks ? 0 : pick(8);
    if (kind == 0) return put({0x48, 0x83, 0xc4, 0x18, 0x5b, 0x5d, 0xc3});
    const std::size_t later = block + 1 + pick(blocks - block - 1);
    if (kind == 1) return put_jump({0xe9}, later);
    if (kind == 2) return put_jump({0x49, 0xd1, 0xe8, 0x0f, 0x85}, pick(block + 1));  // shr r8, 1; jnz back
    put({0x48, 0x39, 0xc0 | any_register() << 3 | any_register()});
    put_jump({0x0f, 0x80 | static_cast<int>(pick(16))}, later);
  }

  std::mt19937& random_;
  std::vector<std::size_t> starts_;
  std::vector<std::pair<std::size_t, std::size_t>> jumps_;  // where each ends, and its block
};

// What the probes would make of one call.
struct Seen {
  const Points* points = nullptr;
  std::uint64_t entry = 0;
  std::uint64_t cfa = 0;
  std::optional<std::uint64_t> size;
  std::uint64_t result = 0;
  int hits = 0;
  int ends = 0;
  bool wrong_frame = false;
};
Seen seen;

__attribute__((no_sanitize("address"))) void on_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const auto& saved = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (static_cast<std::uint64_t>(saved[REG_RIP]) == seen.entry) seen.cfa = saved[REG_RSP] + 8;
  const auto found = seen.points->find(saved[REG_RIP]);
  if (found == seen.points->end()) return;
  const lb_point& point = found->second;
  constexpr std::array kOrder{REG_R15, REG_R14, REG_R13, REG_R12, REG_RBP, REG_RBX, REG_R11, REG_R10,
                              REG_R9,  REG_R8,  REG_RAX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_RSP};
  const auto value_of = [&](const lb_operand& operand) {
    const auto in = [&](int reg) -> std::uint64_t { return reg == LB_ZERO_REGISTER ? 0 : saved[kOrder.at(reg)]; };
    const std::uint64_t sum = in(operand.base) + (in(operand.index) << operand.shift) + operand.offset;
    return operand.loads ? *std::bit_cast<const std::uint64_t*>(sum) : sum;
  };
  const std::uint64_t flags = saved[REG_EFL];
  const std::uint64_t row = (flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 0xc) | (flags >> 7 & 0x10);
  const lb_ending& ending = point.endings[point.condition.table >> row & 1];
  const bool begins = point.begins == LB_BEGINS_ALWAYS || (point.begins == LB_BEGINS_IF_ENDING && ending.kind);
  ++seen.hits;
  if (begins) seen.size = value_of(point.arguments[0]);
  if (!begins && !ending.kind) return;
  seen.wrong_frame |= value_of(point.cfa) != seen.cfa || value_of(point.caller_fp) != 0x5eed ||
                      value_of(point.return_address) != reinterpret_cast<std::uint64_t>(after_stepping);
  if (!ending.kind) return;
  seen.result = value_of(ending.value);
  seen.ends += seen.size.has_value() ? 1 : 100;
}

TEST(Stepping, EveryCallIsToldOnceWithItsSizeResultAndCaller) {
  constexpr std::size_t kPageBytes = 4096;
  void* page = mmap(nullptr, kPageBytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(page, MAP_FAILED);
  const auto entry = reinterpret_cast<std::uint64_t>(page);
  struct sigaction action {};
  struct sigaction former {};
  action.sa_sigaction = on_step;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, &former);
  std::mt19937 random(14);
  int single_hits = 0;
  for (int round = 0; round < 1000 && !HasFailure(); ++round) {
    const RandomFunction made(random);
    std::memcpy(page, made.code.data(), made.code.size());
    const Function function(made.code, Cpu::kX86, entry, made.size);
    const auto placement = place_call_probes(function.graph(), {.arguments = 1, .is_leaf = round % 2 == 0});
    for (const std::uint64_t size : {0UL, 16UL, random() | 1UL << 63}) {
      seen = {.points = &placement->points, .entry = entry};
      const std::uint64_t result = call_stepping(size, random() % 32, page);
      EXPECT_TRUE(seen.ends == 1 && seen.size == size && seen.result == result && !seen.wrong_frame)
          << "round " << round;
      single_hits += seen.hits == 1;
    }
  }
  sigaction(SIGTRAP, &former, nullptr);
  munmap(page, kPageBytes);
  EXPECT_GT(single_hits, 1500);
}

}  // namespace
}  // namespace livebytes::test

#endif
