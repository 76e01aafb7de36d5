// pymalloc's pools, the shapes of Python's blocks, and the code that leads to tracemalloc's hook.
#include <gtest/gtest.h>

#include <cstring>
#include <numeric>
#include <random>

#include "abi/pools.h"
#include "heaps/pymalloc.h"
#include "machine_code/straight_call.h"
#include "python_heap/block_shape.h"
#include "python_heap/dictionaries.h"
#include "tests/unit/machine_code.h"

namespace livebytes::test {
namespace {

// One arena, whose pools are filled and emptied as pymalloc would.
class MadeUpArena : public ProcessImage, public BlockSink {
 public:
  static constexpr std::uint64_t kStart = 0x7f0000000000, kBytes = 256 << 10;

  void fill(std::uint64_t pool_bytes, std::mt19937& random) {
    for (std::uint64_t& each : words) each = random();
    for (std::uint64_t pool = kStart; pool < kStart + kBytes; pool += pool_bytes) {
      const std::uint64_t size_class = random() % LB_POOL_CLASSES, each = (size_class + 1) * LB_POOL_STEP;
      const std::uint64_t carved = 2 + random() % ((pool_bytes - LB_POOL_HEADER_BYTES) / each - 1);
      std::vector<std::uint64_t> blocks;
      blocks.reserve(carved);
      for (std::uint64_t number = 0; number < carved; ++number)
        blocks.push_back(pool + LB_POOL_HEADER_BYTES + number * each);
      std::ranges::shuffle(blocks, random);
      const std::uint64_t used = random() % (carved + 1);
      word(pool + 8) = 0;
      for (std::uint64_t number = 0; number < carved; ++number) {
        if (number < used) in_use[blocks[number]] = each;
        if (number >= used) word(blocks[number]) = std::exchange(word(pool + 8), blocks[number]);
      }
      word(pool) = used;
      word(pool + 32) = size_class << 32;
      word(pool + 40) = (pool_bytes - each) << 32 | (LB_POOL_HEADER_BYTES + carved * each);
    }
  }

  Heap find() {
    ReadingProgress progress;
    Memory memory(*this, progress);
    EXPECT_TRUE(memory.refresh());
    return find_pymalloc(memory, *this, {});
  }

  [[nodiscard]] Result<std::vector<Mapping>> mappings() const override {
    return std::vector<Mapping>{{.start = kStart, .end = kStart + kBytes, .readable = true, .writable = true}};
  }
  [[nodiscard]] Result<UniqueFd> open_file(const Mapping& /*mapping*/) const override { return Error("no file"); }
  [[nodiscard]] std::string root() const override { return "/"; }
  Status survey(std::uint64_t address, std::span<PageState> pages) const override {
    for (PageState& page : pages)
      page = std::exchange(address, address + kPageBytes) - kStart < kBytes ? PageState::kOwn : PageState::kAbsent;
    return {};
  }
  Status read_surveyed(std::uint64_t address, std::span<std::uint8_t> bytes) const override {
    if (!bytes.empty()) std::memcpy(bytes.data(), &words.at((address - kStart) / 8), bytes.size());
    return {};
  }
  void add(std::uint64_t address, std::uint64_t size) override { found[address] = size; }
  bool remove(std::uint64_t /*address*/, std::uint64_t /*size*/) override { return false; }

  std::vector<std::uint64_t> words = std::vector<std::uint64_t>(kBytes / 8);
  std::map<std::uint64_t, std::uint64_t> in_use, found;

 private:
  std::uint64_t& word(std::uint64_t address) { return words.at((address - kStart) / 8); }
};

TEST(Pools, GiveJustTheBlocksInUseAndTheirFreeRoom) {
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    MadeUpArena arena;
    arena.fill(round % 2 == 0 ? LB_SMALL_POOL_BYTES : LB_LARGE_POOL_BYTES, random);
    const Heap heap = arena.find();
    ASSERT_EQ(arena.found, arena.in_use);
    ASSERT_EQ(heap.in_use_bytes + heap.free_bytes, MadeUpArena::kBytes);
  }
}

TEST(Pools, ThatAreDamagedGiveOnlyBlocksThatDoNotOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    MadeUpArena arena;
    arena.fill(LB_SMALL_POOL_BYTES, random);
    for (int change = 0; change < 2000; ++change) {
      const std::size_t place = random() % arena.words.size();
      arena.words[change % 20 == 0 ? place / 512 * 512 + place % 6 : place] =
          arena.words[random() % arena.words.size()];
    }
    arena.find();
    std::uint64_t end = MadeUpArena::kStart;
    for (const auto& [address, size] : arena.found) ASSERT_LE(std::exchange(end, address + size), address);
    ASSERT_LE(end, MadeUpArena::kStart + MadeUpArena::kBytes);
  }
}

// The sizes are sys.getsizeof({"a": 1}) and sys.getsizeof({1: 1}), less that of an empty dictionary with no table.
TEST(KeyTables, HaveTheSizesThatPythonGivesThem) {
  EXPECT_EQ(key_table_with(std::array<std::uint64_t, 5>{1, 8, 0x500000, 4, 1}, 10).value_or(KeyTable()).bytes, 168U);
  EXPECT_EQ(key_table_with(std::array<std::uint64_t, 5>{1, 0x010303, 4, 1}, 11).value_or(KeyTable()).bytes, 120U);
  EXPECT_EQ(key_table_with(std::array<std::uint64_t, 5>{1, 0x000303, 4, 1}, 14).value_or(KeyTable()).bytes, 160U);
  EXPECT_FALSE(key_table_with(std::array<std::uint64_t, 5>{1, 0x010303, 5, 1}, 11));
}

TEST(BlockShapes, TrustOnlyAnObjectsOwnReferences) {
  const PythonType tuple{.family = PythonType::Family::kTuple, .basic_bytes = 24, .item_bytes = 8, .lead_bytes = 16};
  const std::array<std::uint64_t, 8> block{0x1000, 0x2000, 1, 0x3000, 2, 0x4000, 0x5000, 0x6000};
  const BlockShape shape = shape_of_object(tuple, 0x7000, block, {.minor = 11});
  EXPECT_EQ(shape.requested_bytes, 56U);
  EXPECT_TRUE(shape.ignores(0) && shape.ignores(8));
  EXPECT_TRUE(shape.trusts(40) && shape.trusts(48));
  EXPECT_FALSE(shape.trusts(24) || shape.trusts(56));
}

TEST(BlockShapes, TrustOnlyTheValuesThatAnInstanceLists) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::uint64_t capacity = 1 + random() % 30, prefix = round_up(capacity + 2, kWordBytes);
    std::vector<std::uint64_t> block(prefix / kWordBytes + capacity + random() % 3);
    // What the block had before: pointers, and the prefix of a smaller array.
    for (std::uint64_t& word : block) word = 0x7f0000000000 + random() % 4096 * 16;
    block[0] = 8ULL << 56;
    std::vector<std::uint8_t> places(capacity);
    std::iota(places.begin(), places.end(), 0);
    std::ranges::shuffle(places, random);
    places.resize(random() % (capacity + 1));
    auto* const end = reinterpret_cast<std::uint8_t*>(block.data()) + prefix;
    end[-1] = prefix;
    end[-2] = places.size();
    std::ranges::copy(places, std::reverse_iterator(end - 2));

    const BlockShape shape = shape_of_other(block, block.size() * kWordBytes, {.minor = 11});
    ASSERT_TRUE(shape.is_table);
    for (std::uint64_t word = 0; word < block.size(); ++word)
      ASSERT_EQ(shape.trusts(word * kWordBytes), std::ranges::count(places, word - prefix / kWordBytes) == 1);
    EXPECT_FALSE(shape_of_other(block, block.size() * kWordBytes, {.minor = 13}).is_table);
    EXPECT_FALSE(shape_of_other(block, 4096, {.minor = 11}).is_table);
  }
}

TEST(StraightCalls, TellWhereEachArgumentWasBeforeSpillsAndJumps) {
  const auto code = std::to_array<std::uint8_t>({
      0x48, 0x89, 0x44, 0x24, 0x08,              // mov [rsp+8], rax
      0x48, 0x8b, 0x92, 0x28, 0x29, 0x00, 0x00,  // mov rdx, [rdx+0x2928]
      0x31, 0xc0,                                // xor eax, eax
      0xeb, 0x01, 0xc3,                          // jmp over a ret
      0x48, 0x8b, 0x7c, 0x24, 0x08,              // mov rdi, [rsp+8]
      0x48, 0x83, 0xc7, 0x10,                    // add rdi, 16
      0x31, 0xf6,                                // xor esi, esi
      0xff, 0xd1, 0xc3,                          // call rcx
  });
  CodeIndex index = index_of(code, Cpu::kX86, {kEntry, kEntry + code.size()});
  const StraightCall call = call_straight_from(index, kEntry).value_or(StraightCall());
  EXPECT_EQ(call.arguments[0], (Operand{{.base = LB_X86_AX, .offset = 16}}));
  EXPECT_EQ(call.arguments[1], Operand());
  EXPECT_EQ(call.arguments[2], (Operand{{.base = LB_X86_DX, .offset = 0x2928}, true}));
  EXPECT_FALSE(call_straight_from(index, kEntry + 16));
}

}  // namespace
}  // namespace livebytes::test
