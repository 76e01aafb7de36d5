// The census of made-up memory: its index, what it calls lost, and links that move while it reads.
#include "census/census.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bitset>
#include <cstring>
#include <random>

#include "census/block_index.h"
#include "census/holder_history.h"

namespace livebytes::test {
namespace {

// A page of roots, and then blocks of 64 bytes that the test lists itself.
class MadeUpProcess : public ProcessImage {
 public:
  static constexpr std::uint64_t kStart = 0x7f0000000000, kBlockBytes = 64, kMostBlocks = 20'000;
  static constexpr std::size_t kLargeBlocks = 4;  // a large one takes the room of so many

  static std::uint64_t address_of(std::size_t block) { return kStart + kPageBytes + block * kBlockBytes; }
  std::uint64_t& root(std::size_t index) { return words_.at(index); }
  std::uint64_t& field(std::size_t block, std::size_t index) {
    return words_.at((address_of(block) - kStart) / 8 + index);
  }

  [[nodiscard]] Result<std::vector<Mapping>> mappings() const override {
    return std::vector<Mapping>{{.start = kStart, .end = end(), .readable = true, .writable = true}};
  }
  [[nodiscard]] Result<UniqueFd> open_file(const Mapping& /*mapping*/) const override { return Error("no file"); }
  [[nodiscard]] std::string root() const override { return "/"; }
  Status survey(std::uint64_t address, std::span<PageState> pages) const override {
    for (PageState& page : pages) {
      page = address < kStart || address >= end() ? PageState::kAbsent : PageState::kOwn;
      if (address == swapped_page) page = PageState::kSwapped;
      address += kPageBytes;
    }
    return {};
  }
  Status read_surveyed(std::uint64_t address, std::span<std::uint8_t> bytes) const override {
    if (bytes.empty()) return {};
    EXPECT_FALSE(swapped_page >= address && swapped_page < address + bytes.size());
    last_read = bytes.size();
    if (run) run();
    std::memcpy(bytes.data(), &words_.at((address - kStart) / 8), bytes.size());
    return {};
  }

  std::vector<Stack> rows(bool has_registers = true) {
    CensusSubject subject{
        .image = *this, .threads = [=] {
          return std::vector<ThreadState>{{.is_waiting = true, .registers = std::vector<std::uint64_t>(has_registers)}};
        }};
    if (run) subject.cpu_time = [time = Duration()]() mutable { return std::optional(++time); };
    subject.list_blocks = [this](BlockSink& sink) {
      for (const std::size_t block : in_use)
        sink.add(address_of(block), large.contains(block) ? large_bytes : kBlockBytes);
      return Status();
    };
    CensusProgress progress;
    Census census = take_census(subject, options, progress).take();
    warnings = std::move(census.warnings);
    return std::move(census.rows);
  }
  std::map<Reach, std::uint64_t> count_by_reach(bool has_registers = true) {
    std::map<Reach, std::uint64_t> counts;
    for (const Stack& row : rows(has_registers)) counts[reach_of(row).value()] += row.live_count;
    return counts;
  }
  std::map<std::string, std::uint64_t> count_by_holder() {
    std::map<std::string, std::uint64_t> counts;
    for (const Stack& row : rows()) counts[row.frames->back()->function] += row.live_count;
    return counts;
  }

  CensusOptions options{.most_bytes = 64 << 20};
  std::set<std::size_t> in_use, large;
  std::uint64_t large_bytes = kLargeBlocks * kBlockBytes;
  mutable std::size_t last_read = 0;  // in bytes
  std::function<void()> run;          // before each read; empty if it stands still
  std::uint64_t swapped_page = 0;
  std::vector<Warning> warnings;  // of the last census

 private:
  [[nodiscard]] std::uint64_t end() const { return kStart + words_.size() * 8; }

  std::vector<std::uint64_t> words_ =
      std::vector<std::uint64_t>(round_up(address_of(kMostBlocks) - kStart, kPageBytes) / 8);
};

void make_blocks(MadeUpProcess& process, std::size_t first, std::size_t count, bool as_a_list) {
  for (std::size_t block = first; block < first + count; ++block) {
    process.in_use.insert(block);
    if (as_a_list && block + 1 < first + count) process.field(block, 0) = MadeUpProcess::address_of(block + 1);
  }
}

TEST(RangeSets, AgreeWithASetOfBits) {
  std::mt19937 random(1);
  RangeSet set;
  std::bitset<200> bits;
  for (int round = 0; round < 3000; ++round) {
    const std::uint64_t start = random() % 170;
    const AddressRange range{start, start + 1 + random() % 30};
    const auto mask = ~std::bitset<200>() >> (200 - range.size()) << range.start;
    ASSERT_EQ(set.covers(range), (bits & mask) == mask);
    if (random() % 2) {
      set.add(range);
      bits |= mask;
      continue;
    }
    std::size_t taken = 0;
    for (const AddressRange& part : set.take(range)) taken += part.size();
    ASSERT_EQ(taken, (bits & mask).count());
    bits &= ~mask;
  }
}

TEST(BlockIndexes, FindEachBlockByAnyOfItsWordsAndListThemInOrder) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 30; ++round) {
    BlockIndex index(1 << 30);
    std::vector<AddressRange> blocks;
    // They cross the ends of tiles and regions, and some end just there.
    for (std::uint64_t address = (5ULL << 30) - 8 * (random() % 100'000); blocks.size() < 300;) {
      const std::uint64_t size =
          random() % 10 == 0 ? round_up(address + 1, 1 << random() % 20) - address : 8 + 8 * (random() % 40);
      index.add(address, round_up(size, 8));
      blocks.push_back({address, address + round_up(size, 8)});
      address = blocks.back().end + (random() % 2 ? 0 : 8UL << random() % 30);
      if (random() % 5 != 0) continue;
      ASSERT_TRUE(index.remove(blocks.back().start, blocks.back().size()));
      ASSERT_FALSE(index.remove(blocks.back().start, blocks.back().size()));
      blocks.pop_back();
    }
    index.number_blocks();
    std::vector<AddressRange> listed;
    index.for_each_block([&](std::uint32_t block, std::uint64_t address, std::uint64_t size) {
      listed.push_back({address, address + size});
      EXPECT_EQ(index.range_of(block), listed.back());
      EXPECT_TRUE(index.find(address).is_near_start);
      for (const std::uint64_t offset : {0UL, random() % size, size - 1})
        EXPECT_EQ(index.find(address + offset).block, block);
      EXPECT_NE(index.find(address + size).block, block);
    });
    ASSERT_EQ(listed, blocks);
  }
}

TEST(Censuses, CallLostJustTheBlocksThatNoRootLeadsTo) {
  constexpr std::size_t kBlocks = 2000;
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    MadeUpProcess process;
    make_blocks(process, 0, kBlocks, false);
    std::multimap<std::size_t, std::size_t> edges;
    for (std::size_t block = 0; block < kBlocks; ++block) {
      for (std::size_t field = random() % 4; field-- > 0;) {
        const std::size_t target = edges.emplace(block, random() % kBlocks)->second;
        process.field(block, field) = MadeUpProcess::address_of(target) + random() % 64;
      }
    }
    std::vector<std::size_t> open{random() % kBlocks, random() % kBlocks, random() % kBlocks};
    for (std::size_t root = 0; root < open.size(); ++root) process.root(root) = MadeUpProcess::address_of(open[root]);
    std::set<std::size_t> reached(open.begin(), open.end());
    for (std::size_t next = 0; next < open.size(); ++next) {
      for (auto [edge, end] = edges.equal_range(open[next]); edge != end; ++edge) {
        if (reached.insert(edge->second).second) open.push_back(edge->second);
      }
    }
    ASSERT_EQ(process.count_by_reach(),
              (std::map<Reach, std::uint64_t>{{Reach::kReachable, reached.size()},
                                              {Reach::kUnreachable, kBlocks - reached.size()}}));
  }
}

TEST(Censuses, DoNotCallAQueueLostWhoseHeadIsAlwaysFreedBeforeItIsRead) {
  MadeUpProcess process;
  make_blocks(process, 0, 1, false);
  make_blocks(process, 5000, 10'000, true);
  make_blocks(process, 16'000, 500, true);
  process.root(0) = MadeUpProcess::address_of(0);
  std::size_t head = 5000;
  process.run = [&] {
    if (head == 14'000) return;
    process.field(head, 0) = 0;
    process.in_use.erase(head);
    process.field(0, 0) = MadeUpProcess::address_of(++head);
  };
  EXPECT_EQ(process.count_by_reach()[Reach::kUnreachable], 500U);
}

TEST(Censuses, FindTheHolderOfAListWhoseHeadIsAlwaysNewerThanTheIndex) {
  MadeUpProcess process;
  make_blocks(process, 0, 1, false);
  make_blocks(process, 10'000, 10'000, true);
  process.root(0) = MadeUpProcess::address_of(0);
  std::size_t head = 10'000;
  process.run = [&] {
    process.field(head - 1, 0) = MadeUpProcess::address_of(head);
    process.in_use.insert(--head);
    process.field(0, 0) = MadeUpProcess::address_of(head);
  };
  auto counts = process.count_by_reach();
  EXPECT_EQ(counts[Reach::kUnreachable], 0U);
  EXPECT_GT(counts[Reach::kReachable], 10'000U);
}

using ByHolder = std::map<std::string, std::uint64_t>;
constexpr const char* kHeld = "[anonymous memory]";
constexpr const char* kUnsteady = "[changed while it was read]";

TEST(Censuses, NameNoHolderWhosePointerIsGoneAtASecondLook) {
  MadeUpProcess process;
  make_blocks(process, 0, 1, false);
  make_blocks(process, 10'000, 1000, true);
  process.root(0) = MadeUpProcess::address_of(0);
  process.run = [&] { process.field(0, 0) = process.last_read >= kPageBytes ? MadeUpProcess::address_of(10'000) : 0; };
  EXPECT_EQ(process.count_by_holder(), (ByHolder{{kHeld, 1}, {kUnsteady, 1000}}));
  process.run = [&] { process.field(0, 0) = MadeUpProcess::address_of(10'000); };
  EXPECT_EQ(process.count_by_holder(), (ByHolder{{kHeld, 1001}}));
}

TEST(Censuses, NameATableThatHasDroppedItsFirstEntriesAtASecondLookButNotOneThatHasDroppedAll) {
  constexpr std::size_t kEntries = 1000;
  for (const std::size_t dropped : {std::size_t{100}, kEntries}) {
    MadeUpProcess process;
    process.in_use = process.large = {0};
    process.large_bytes = kEntries * 8;
    make_blocks(process, 10'000, kEntries, false);
    process.root(0) = MadeUpProcess::address_of(0);
    process.run = [&] {
      const bool is_second_look = process.last_read <= kPageBytes;
      for (std::size_t entry = 0; entry < kEntries; ++entry)
        process.field(0, entry) = is_second_look && entry < dropped ? 0 : MadeUpProcess::address_of(10'000 + entry);
    };
    EXPECT_EQ(process.count_by_holder(),
              (dropped == kEntries ? ByHolder{{kHeld, 1}, {kUnsteady, kEntries}} : ByHolder{{kHeld, kEntries + 1}}));
  }
}

TEST(Censuses, TakeAPointerInTextForAHolderOnlyIfMostOfItsLikeHaveOne) {
  for (const std::size_t with_pointer : {2U, 100U}) {
    MadeUpProcess process;
    process.run = [] {};
    for (std::size_t number = 0; number < 100; ++number) {
      const std::size_t block = number * MadeUpProcess::kLargeBlocks;
      make_blocks(process, block, 1, false);
      process.large.insert(block);
      process.root(number) = MadeUpProcess::address_of(block);
      process.field(block, 0) = process.field(block, 1) = 0x6161616161616161;
      if (number >= with_pointer) continue;
      make_blocks(process, 1000 + number, 1, false);
      process.field(block, 31) = MadeUpProcess::address_of(1000 + number);
    }
    EXPECT_EQ(process.count_by_holder(),
              (with_pointer == 2 ? ByHolder{{kHeld, 100}, {kUnsteady, 2}} : ByHolder{{kHeld, 200}}));
  }
}

TEST(Censuses, KeepAListWholeThoughThePaddingOfAnotherPointsIntoIt) {
  MadeUpProcess process;
  make_blocks(process, 100, 10, true);
  make_blocks(process, 1000, 1000, true);
  // A larger block holds the long one, so that its rows can be told apart.
  make_blocks(process, 0, 1, false);
  process.large.insert(0);
  process.field(0, 0) = MadeUpProcess::address_of(1000);
  process.root(0) = MadeUpProcess::address_of(100);
  process.root(1) = MadeUpProcess::address_of(0);
  process.field(105, 7) = MadeUpProcess::address_of(1500);
  std::set<std::uint64_t> counts;
  for (const Stack& row : process.rows()) counts.insert(row.live_count);
  EXPECT_EQ(counts, (std::set<std::uint64_t>{1, 10, 1000}));
}

TEST(Censuses, KeepAListWholeThoughABlockAsDeepAsItsHeadPointsIntoIt) {
  MadeUpProcess process;
  process.in_use = {0, 50, 60};
  process.large = {0, 60};
  make_blocks(process, 1000, 1000, true);
  process.root(0) = MadeUpProcess::address_of(0);
  process.field(0, 0) = MadeUpProcess::address_of(1000);
  process.root(1) = MadeUpProcess::address_of(50);
  process.field(50, 0) = MadeUpProcess::address_of(60);
  process.field(60, 0) = MadeUpProcess::address_of(1500);
  std::set<std::uint64_t> counts;
  for (const Stack& row : process.rows()) counts.insert(row.live_count);
  EXPECT_EQ(counts, (std::set<std::uint64_t>{1, 1000}));
}

TEST(Censuses, KeepAGrowingListFromAnotherThatSeemsToLeadToItsNewLinks) {
  MadeUpProcess process;
  process.in_use = process.large = {0};
  make_blocks(process, 100, 10, true);
  make_blocks(process, 10'000, 10'000, true);
  process.root(0) = MadeUpProcess::address_of(100);
  process.root(1) = MadeUpProcess::address_of(0);
  std::size_t head = 10'000;
  process.run = [&] {
    process.field(109, 0) = process.last_read >= kPageBytes ? MadeUpProcess::address_of(head) : 0;
    process.field(head - 1, 0) = MadeUpProcess::address_of(head);
    process.in_use.insert(--head);
    process.field(0, 0) = MadeUpProcess::address_of(head);
  };
  const Stack largest = std::ranges::max(process.rows(), {}, &Stack::live_count);
  EXPECT_GE(largest.live_count, 9900U);
  EXPECT_EQ(largest.frames->at(1)->function, "[256 B block]");
}

TEST(HolderHistories, AskForPassesUntilTwoInARowAgree) {
  HolderHistory history;
  const auto wants_more_after = [&](std::vector<std::uint32_t> blocks) {
    history.add_pass(std::move(blocks));
    return history.wants_another_pass();
  };
  EXPECT_FALSE(wants_more_after({100'000, 0}));
  EXPECT_TRUE(wants_more_after({100'000, 1000}));
  EXPECT_TRUE(wants_more_after({10, 1000, 100'000}));
  EXPECT_TRUE(history.is_sudden(2) && !history.is_sudden(1));
  EXPECT_TRUE(wants_more_after({100'000, 1000, 0}));
  EXPECT_FALSE(wants_more_after({100'000, 1100, 1000}));
  EXPECT_TRUE(history.is_sudden(2) && !history.is_sudden(0));
}

TEST(HolderHistories, TellALeakThatDoublesFromAHolderThatTakesAnothersBlocks) {
  Paths paths;
  for (const char* holder : {"owner", "leak", "stale"}) paths.root(RootClass::kGlobal, holder);
  HolderHistory history;
  const auto takers_after = [&](std::vector<std::uint32_t> blocks) {
    history.add_pass(std::move(blocks));
    return history.find_takers(paths);
  };
  takers_after({100'000, 1000, 0});
  EXPECT_EQ(takers_after({100'000, 9000, 0}), (std::vector{false, false, false}));
  EXPECT_EQ(takers_after({10, 10'000, 100'000}), (std::vector{false, false, true}));
  EXPECT_EQ(takers_after({100'000, 11'000, 0}), (std::vector{false, false, false}));
}

TEST(Censuses, OfOnePassCallABlockLostAtTheFourthThatFindsItUnchanged) {
  MadeUpProcess process;
  CensusTrail trail;
  process.options.trail = &trail;
  process.options.is_one_pass = true;
  process.run = [&] { ++process.field(0, 5); };
  make_blocks(process, 0, 1, false);
  for (std::size_t census = 0; census < 7; ++census) {
    make_blocks(process, 10 * (census + 1), 10, true);
    EXPECT_EQ(process.count_by_reach()[Reach::kUnreachable], census < 3 ? 0 : 10 * (census - 2)) << census;
  }
}

TEST(Censuses, ThatRunOutOfTimeCountEveryBlockAndCallNoneLost) {
  MadeUpProcess process;
  process.run = [&] { ++process.field(0, 5); };
  make_blocks(process, 0, 1, false);
  make_blocks(process, 10, 19'000, false);
  EXPECT_EQ(process.count_by_reach()[Reach::kUnreachable], 19'000);
  const auto tells_why = testing::Contains(testing::Field(&Warning::message, testing::HasSubstr("no time to confirm")));
  EXPECT_THAT(process.warnings, testing::Not(tells_why));

  process.options.deadline = monotonic_now();
  EXPECT_EQ(process.count_by_reach(), (std::map<Reach, std::uint64_t>{{Reach::kUnknown, 19'001}}));
  EXPECT_THAT(process.warnings, tells_why);
}

TEST(Censuses, TellTheRowOfTheBlockAtAnAddress) {
  MadeUpProcess process;
  make_blocks(process, 0, 10, true);
  make_blocks(process, 20, 5, false);
  process.root(0) = MadeUpProcess::address_of(0);
  std::vector<std::uint64_t> counts;
  process.options.examine = [&](const std::vector<Stack>& rows, BlockLookup& blocks) {
    const auto shape = [&](std::size_t block) { return blocks.shape_of({MadeUpProcess::address_of(block), 64}); };
    EXPECT_TRUE(shape(3) == shape(4) && shape(3) != shape(22));
    for (const auto& [block, offset, size] :
         {std::array{3, 0, 60}, {22, 0, 64}, {15, 0, 64}, {3, 8, 56}, {3, 0, 8}, {3, 0, 65}}) {
      const auto found = blocks.block_at(MadeUpProcess::address_of(block) + offset, size);
      counts.push_back(found ? rows.at(found->row).live_count : 0);
    }
  };
  process.rows();
  EXPECT_EQ(counts, (std::vector<std::uint64_t>{10, 5, 0, 0, 0, 0}));
}

TEST(Censuses, DoNotCallLostWhatStillChangesNorWhatThatPointsTo) {
  MadeUpProcess process;
  make_blocks(process, 0, 100, true);
  process.run = [&] { ++process.field(40, 5); };
  EXPECT_EQ(process.count_by_reach(),
            (std::map<Reach, std::uint64_t>{{Reach::kUnreachable, 40}, {Reach::kUnknown, 60}}));
}

TEST(Censuses, LeaveUnknownWhatASwappedPageOrAnUnseenRegisterMayHold) {
  MadeUpProcess process;
  make_blocks(process, 0, 100, true);
  make_blocks(process, 100, 50, false);
  EXPECT_EQ(process.count_by_reach(false),
            (std::map<Reach, std::uint64_t>{{Reach::kUnreachable, 50}, {Reach::kUnknown, 100}}));
  process.swapped_page = MadeUpProcess::kStart;
  EXPECT_EQ(process.count_by_reach(), (std::map<Reach, std::uint64_t>{{Reach::kUnknown, 150}}));
}

TEST(Censuses, NeverReadADevice) {
  for (const char* path : {"/dev/nvidia0", "/sys/devices/pci0/resource0", "anon_inode:[io_uring]", "[vvar]"})
    EXPECT_TRUE(is_device({.path = path})) << path;
  for (const char* path :
       {"", "[heap]", "[anon: glibc: malloc]", "/dev/zero", "/dev/shm/x", "/memfd:x", "/usr/lib/x.so"})
    EXPECT_FALSE(is_device({.path = path})) << path;
}

}  // namespace
}  // namespace livebytes::test
