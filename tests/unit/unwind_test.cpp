// Unwind tables against libdw, the walker against backtrace(3), and both against damaged files.
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <execinfo.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <link.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <thread>

#include "elf/symbol_table.h"
#include "unwind/eh_frame.h"
#include "unwind/unwind_table.h"
#include "unwind/walk.h"

namespace {
const livebytes::UnwindTable* current_table = nullptr;
}

// A window covers the guard bytes that a sanitiser puts between variables.
__attribute__((no_sanitize("address"))) static long walk_read_memory(void* to, __u32 size, __u64 address) {
  const auto* from = reinterpret_cast<const volatile char*>(address);
  for (__u32 index = 0; index < size; ++index) static_cast<char*>(to)[index] = from[index];
  return 0;
}

static long walk_retry_copy(walk* /*walk*/) { return -1; }

// Throws, and so fails the test, on a read outside the table.
static __u32 walk_table_word(__u32 index) { return current_table->words.at(index); }

namespace livebytes::test {
namespace {

using Buffer = std::vector<std::uint8_t>;

lb_rule rule_at(const UnwindTable& table, std::uint64_t address) {
  current_table = &table;
  const lb_code code{.first_page = table.first_page, .page_count = table.page_count};
  return table.words.empty() ? lb_rule{} : table.rules.at(walk_find_rule(&code, address));
}

Result<ElfFile> open_elf(const char* path) { return ElfFile::open(UniqueFd(open(path, O_RDONLY | O_CLOEXEC))); }

const link_map* object_at(const void* address) {
  Dl_info info;
  void* object = nullptr;
  return dladdr1(address, &info, &object, RTLD_DL_LINKMAP) ? static_cast<link_map*>(object) : nullptr;
}

const char* library_with(const char* symbol) { return object_at(dlsym(RTLD_NEXT, symbol))->l_name; }

// Where libdw says that a register is: a kind, or -1 for anything more elaborate, and an offset.
std::pair<int, std::int64_t> saved_by_libdw(Dwarf_Frame* frame, int number) {
  Dwarf_Op storage[3];
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_register(frame, number, storage, &ops, &count) != 0) return {-1, 0};
  if (count == 0) return {ops ? LB_SAVED_LOST : LB_SAVED_IN_REGISTER, 0};
  if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa) return {-1, 0};
  if (count == 1) return {LB_SAVED_AT_CFA, 0};
  return {ops[1].atom == DW_OP_plus_uconst ? LB_SAVED_AT_CFA : -1, ops[1].number};
}

// The rule that libdw's row amounts to. Unset where libdw leaves an expression to its caller.
std::optional<lb_rule> rule_by_libdw(Dwarf_Frame* frame, Cpu cpu) {
  const int sp = cpu == Cpu::kX86 ? 7 : 31;
  const int fp = cpu == Cpu::kX86 ? 6 : 29;
  bool signal = false;
  const int ra = dwarf_frame_info(frame, nullptr, nullptr, &signal);
  if (signal) return lb_rule{.cfa_kind = LB_CFA_SIGNAL};
  const auto [ra_kind, ra_offset] = saved_by_libdw(frame, ra);
  const auto [fp_kind, fp_offset] = saved_by_libdw(frame, fp);
  // The walker knows no register but the usual one for a return address.
  if (cpu == Cpu::kArm64 && ra != 30) return lb_rule{.cfa_kind = LB_CFA_UNSUPPORTED};
  if (ra_kind == LB_SAVED_LOST) return lb_rule{.cfa_kind = LB_CFA_FIRST_FRAME};
  Dwarf_Op* cfa = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame, &cfa, &count) != 0 || count != 1 || cfa->atom != DW_OP_bregx) return std::nullopt;
  const auto base = static_cast<int>(cfa->number);
  if (ra_kind < 0 || (base != sp && base != fp)) return lb_rule{.cfa_kind = LB_CFA_UNSUPPORTED};
  if (fp_kind < 0) return std::nullopt;
  return lb_rule{static_cast<__s32>(cfa->number2), static_cast<__s32>(fp_offset),
                 static_cast<__s32>(ra_offset),    static_cast<__u8>(base == sp ? LB_CFA_SP : LB_CFA_FP),
                 static_cast<__u8>(fp_kind),       static_cast<__u8>(ra_kind)};
}

std::array<int, 6> fields(const lb_rule& rule) {
  return {rule.cfa_kind, rule.cfa_offset, rule.fp_kind, rule.fp_offset, rule.ra_kind, rule.ra_offset};
}

// Compares the first and last byte of every row that libdw finds, and the gaps between functions.
void expect_agreement_with_libdw(const char* path) {
  const auto file = open_elf(path);
  ASSERT_TRUE(file) << path;
  const auto table = build_unwind_table(*file);
  ASSERT_TRUE(table);
  EXPECT_FALSE(table->damaged);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file->fd(), ELF_C_READ, nullptr), elf_end);
  const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> cfi(dwarf_getcfi_elf(elf.get()), dwarf_cfi_end);
  const Section& text = *file->section(".text");
  int compared = 0;
  int skipped = 0;
  for (Dwarf_Addr address = text.address, end = 0; address < text.address + text.size; address = end) {
    Dwarf_Frame* frame = nullptr;
    std::optional<lb_rule> expected = lb_rule{};
    end = address + 1;
    if (dwarf_cfi_addrframe(cfi.get(), address, &frame) == 0) {
      dwarf_frame_info(frame, nullptr, &end, nullptr);
      expected = rule_by_libdw(frame, file->cpu());
      ++(expected ? compared : skipped);
      std::free(frame);
    }
    if (!expected) continue;
    ASSERT_EQ(fields(rule_at(*table, address)), fields(*expected)) << std::hex << address;
    ASSERT_EQ(fields(rule_at(*table, end - 1)), fields(*expected)) << std::hex << end - 1;
  }
  EXPECT_GT(compared, 5000);
  EXPECT_LT(skipped, compared / 100);
}

TEST(UnwindTable, AgreesWithLibdwOnLibc) { expect_agreement_with_libdw(library_with("getpid")); }

TEST(UnwindTable, AgreesWithLibdwOnLibstdcxx) { expect_agreement_with_libdw(library_with("_ZSt9terminatev")); }

TEST(UnwindTable, AgreesWithLibdwOnArm64Libc) {
  const char* path = "/usr/aarch64-linux-gnu/lib/libc.so.6";
  if (access(path, R_OK) != 0) GTEST_SKIP() << "no " << path;
  expect_agreement_with_libdw(path);
}

void mutate(Buffer& bytes, std::size_t from, std::size_t size, std::mt19937& random) {
  for (int count = 0; count < 6; ++count) bytes[from + random() % size] = random() % 4 ? random() : 0xff;
}

void expect_lookups_in_bounds(const UnwindTable& table, std::mt19937& random) {
  const std::uint64_t first = std::uint64_t{table.first_page} << LB_PAGE_SHIFT;
  const std::uint64_t size = std::uint64_t{table.page_count} << LB_PAGE_SHIFT;
  for (int count = 0; count < 50; ++count) {
    ASSERT_LE(rule_at(table, first + random() % (size + 1)).cfa_kind, LB_CFA_UNSUPPORTED);
  }
  EXPECT_EQ(rule_at(table, first - 1).cfa_kind, LB_CFA_UNKNOWN);
  EXPECT_EQ(rule_at(table, first + size).cfa_kind, LB_CFA_UNKNOWN);
}

TEST(UnwindTable, DamagedEhFrameGivesATableThatStaysInBounds) {
  const auto file = open_elf(library_with("getpid"));
  const Section& section = *file->section(".eh_frame");
  const Buffer original = file->read(section.offset, 2048).take();
  std::mt19937 random(1);
  int built = 0;
  for (int round = 0; round < 2000; ++round) {
    Buffer bytes(original.data(), original.data() + 1 + random() % original.size());
    mutate(bytes, 0, bytes.size(), random);
    const EhFrame frame = parse_eh_frame(bytes, section.address).take();
    for (const FrameEntry& entry : frame.entries) {
      ASSERT_LT(entry.start, entry.end);
      ASSERT_LE(entry.program.data() + entry.program.size(), bytes.data() + bytes.size());
    }
    const auto table = build_unwind_table(bytes, section.address, round % 2 ? Cpu::kX86 : Cpu::kArm64, random());
    if (!table) continue;
    ++built;
    expect_lookups_in_bounds(*table, random);
  }
  EXPECT_GT(built, 1000);
}

TEST(ElfFile, ADamagedFileIsRefusedOrReadWithinItsBounds) {
  const auto sound = open_elf("/bin/true");
  ASSERT_TRUE(sound);
  const Buffer original = sound->read(0, sound->size()).take();
  std::mt19937 random(2);
  int opened = 0;
  for (int round = 0; round < 500; ++round) {
    Buffer bytes = original;
    // The file and program headers come first, and the section headers last.
    mutate(bytes, 0, 1024, random);
    mutate(bytes, bytes.size() - 2048, 2048, random);
    if (round % 4 == 0) bytes.resize(random() % bytes.size());
    UniqueFd memory(memfd_create("damaged", MFD_CLOEXEC));
    ASSERT_EQ(write(memory.get(), bytes.data(), bytes.size()), std::ssize(bytes));
    const auto file = ElfFile::open(std::move(memory));
    if (!file) continue;
    ++opened;
    (void)for_each_symbol(
        *file, [&](const Symbol& symbol) { EXPECT_LE(symbol.name_offset + symbol.name.size(), bytes.size()); });
    if (const auto table = build_unwind_table(*file)) expect_lookups_in_bounds(*table, random);
  }
  EXPECT_GT(opened, 300);
  EXPECT_LT(opened, 500);
}

// What the BPF program does for each frame, with the dynamic loader in the place of its prefix trie.
lb_rule find_rule(const walk_registers& registers) {
  static std::map<const link_map*, UnwindTable> tables;
  lb_rule rule{};
  const std::uint64_t pc = walk_lookup_pc(&registers);
  if (const link_map* object = object_at(reinterpret_cast<void*>(pc))) {
    const auto [entry, is_new] = tables.try_emplace(object);
    if (is_new) {
      const auto file = open_elf(*object->l_name ? object->l_name : "/proc/self/exe");
      if (file) entry->second = build_unwind_table(*file).take();
    }
    rule = rule_at(entry->second, pc - object->l_addr);
  }
  if (rule.cfa_kind == LB_CFA_UNKNOWN && walk_is_signal_trampoline(registers.pc)) rule.cfa_kind = LB_CFA_SIGNAL;
  return rule;
}

std::size_t frames_walked = 0;

[[gnu::noinline]] void expect_walk_to_match_backtrace() {
  std::vector<void*> expected(LB_MAX_FRAMES);
  expected.resize(backtrace(expected.data(), LB_MAX_FRAMES));
  ucontext_t context;
  getcontext(&context);
  const mcontext_t& cpu = context.uc_mcontext;
#if defined(__aarch64__)
  walk state{.registers = {cpu.pc, cpu.sp, cpu.regs[29]}, .address_mask = LB_ADDRESS_MASK};
#else
  const auto value = [&](int name) { return static_cast<__u64>(cpu.gregs[name]); };
  walk state{.registers = {value(REG_RIP), value(REG_RSP), value(REG_RBP)}, .address_mask = ~0ULL};
#endif
  // From our caller on: the two start at different places in this function, and a sanitizer adds a frame.
  expected.erase(expected.begin(), std::find(expected.begin(), expected.end(), __builtin_return_address(0)));
  std::vector<void*> walked;
  walk_result result = WALK_CONTINUE;
  while (result == WALK_CONTINUE && walked.size() < LB_MAX_FRAMES) {
    state.place.rule = find_rule(state.registers);
    result = walk_step(&state);
    if (result == WALK_CONTINUE) walked.push_back(reinterpret_cast<void*>(state.registers.pc));
  }
  EXPECT_EQ(result, WALK_COMPLETE);
  EXPECT_EQ(walked, expected);
  frames_walked = walked.size() + 1;
}

[[gnu::noinline]] void descend(int depth) {
  static_cast<volatile char*>(alloca(1 + depth * 8))[0] = 0;
  depth == 0 ? expect_walk_to_match_backtrace() : descend(depth - 1);
}

TEST(Walker, MatchesBacktraceThroughFramesOfVaryingSize) {
  descend(300);
  EXPECT_GT(frames_walked, 303U);
}

TEST(Walker, MatchesBacktraceThroughLibc) {
  frames_walked = 0;
  std::array<int, 2> numbers{};
  std::qsort(numbers.data(), numbers.size(), sizeof(int), [](const void*, const void*) {
    expect_walk_to_match_backtrace();
    return 0;
  });
  EXPECT_GT(frames_walked, 5U);
}

TEST(Walker, MatchesBacktraceThroughASignalHandler) {
  frames_walked = 0;
  const auto previous = std::signal(SIGUSR1, [](int) { expect_walk_to_match_backtrace(); });
  std::raise(SIGUSR1);
  std::signal(SIGUSR1, previous);
  EXPECT_GT(frames_walked, 5U);
}

TEST(Walker, MatchesBacktraceToTheStartOfAThread) {
  frames_walked = 0;
  std::thread(expect_walk_to_match_backtrace).join();
  EXPECT_GT(frames_walked, 3U);
}

TEST(Walker, WithoutATableFollowsFramePointersUntilOneLeadsBackwards) {
  alignas(SMALLEST_PAGE) static std::array<__u64, SMALLEST_PAGE / 8> stack;
  const auto base = reinterpret_cast<__u64>(stack.data());
  stack = {0, 0, base + 32, 0x1111, base, 0x2222};
  walk state{.registers = {.pc = 1, .sp = base, .fp = base + 16}, .address_mask = LB_ADDRESS_MASK};
  for (const __u64 pc : {0x1111, 0x2222}) {
    EXPECT_EQ(walk_step(&state), WALK_CONTINUE);
    EXPECT_EQ(state.registers.pc, pc);
  }
  EXPECT_EQ(walk_step(&state), WALK_BROKEN);
}

}  // namespace
}  // namespace livebytes::test
