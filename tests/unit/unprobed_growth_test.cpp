#include "analysis/unprobed_growth.h"

#include <gtest/gtest.h>

#include <random>

#include "analysis/rss_account.h"
#include "tests/unit/snapshot_builder.h"
#include "verdicts/verdicts.h"

namespace livebytes::test {
namespace {

// A process whose memory grows in each way that a healthy one's can, each at a rate of its own, which may be nothing.
class GrowingProcess {
 public:
  GrowingProcess(unsigned seed, bool has_mapped_view) : random_(seed), has_mapped_view_(has_mapped_view) {}

  // `unprobed` is what an allocator without probes, in libslab.so, takes in each interval.
  Snapshot run(std::uint64_t unprobed) {
    History history;
    Snapshot snapshot;
    const std::uint64_t intervals = between(8, 40);
    for (std::uint64_t interval = 1; interval <= intervals; ++interval) {
      snapshot = snapshot_at(interval, unprobed * interval);
      history.add(snapshot);
      warn_of_unprobed_growth(history, snapshot);
      if (unprobed == 0 && !snapshot.processes.front().warnings.empty()) break;
    }
    account_for_rss(snapshot);
    snapshot.findings = draw_verdicts(history, snapshot);
    return snapshot;
  }

  [[nodiscard]] std::uint64_t healthy_rate() const { return kept_ + freed_ + arenas_ + buffer_ + old_block_ + stack_; }

 private:
  static constexpr std::uint64_t kMebibyte = 1 << 20;
  static constexpr std::uint64_t kBufferSize = 256 * kMebibyte;

  std::uint64_t between(std::uint64_t least, std::uint64_t most) { return least + random_() % (most - least + 1); }
  std::uint64_t any_rate() { return random_() % 2 == 0 ? 0 : between(1, 6 * kMebibyte); }

  static FrameRef in(const std::string& module, std::string function) {
    return std::make_shared<Frame>(
        Frame{.function = std::move(function),
              .module = std::make_shared<Module>(Module{module, "/lib/" + module, "", module == "python3"})});
  }

  Snapshot snapshot_at(std::uint64_t interval, std::uint64_t unprobed) {
    Snapshot snapshot = server_snapshot();
    snapshot.elapsed = std::chrono::seconds(5 * interval);
    const auto add = [&](View view, std::uint64_t bytes, std::uint64_t blocks, Frames stack_frames) -> Stack& {
      Stack& row = add_stack(snapshot, bytes, blocks, std::move(stack_frames));
      row.view = view;
      row.allocated_bytes = bytes;
      row.allocated_count = blocks;
      return row;
    };
    const std::uint64_t threads = stack_ == 0 ? 0 : interval;
    add(View::kHeap, kept_ * interval, interval, {in("server", "keep")});
    add(View::kHeap, 0, 0, {in("server", "fragment")}).allocated_bytes = freed_ * interval;
    add(View::kHeap, 300 * threads, threads, {in("ld-linux.so", ""), in("libc.so.6", "pthread_create")});

    const auto touch = [&](std::uint64_t bytes, FrameRef toucher) {
      // Pages are sampled.
      add(View::kResident, bytes * between(85, 115) / 100, 1, {in("libc.so.6", "memset"), std::move(toucher)});
    };
    touch((kept_ + freed_ + buffer_ + old_block_ + stack_) * interval, in("server", "work"));
    touch(arenas_ * interval, in("python3", ""));
    touch(unprobed, in("libslab.so", "fill"));

    const std::uint64_t buffer = buffer_ != 0 && interval >= buffer_mapped_at_ ? kBufferSize : 0;
    const std::uint64_t stacks = threads * 8 * kMebibyte;
    Process& process = snapshot.processes.front();
    if (has_mapped_view_) {
      snapshot.views.push_back(View::kMapped);
      const FrameRef mmap = in("libc.so.6", "mmap");
      add(View::kMapped, buffer, 1, {mmap, in("server", "")});
      add(View::kMapped, stacks, threads, {mmap, in("libc.so.6", "allocate_stack"), in("libc.so.6", "pthread_create")});
      add(View::kMapped, arenas_ * interval, interval, {mmap, in("python3", "_PyObject_ArenaMmap")});
      add(View::kMapped, unprobed, interval, {mmap, in("libslab.so", "")});
      process.mapped_resident_bytes = (buffer_ + stack_ + arenas_) * interval + unprobed;
    }
    process.heap_probed = true;
    process.anonymous_bytes = process.rss_bytes = healthy_rate() * interval + unprobed + kMebibyte;
    process.writable_bytes = (kept_ + freed_ + arenas_) * interval + buffer + stacks + unprobed + 300 * kMebibyte;
    return snapshot;
  }

  std::mt19937_64 random_;
  bool has_mapped_view_;
  // Bytes in each interval.
  std::uint64_t kept_ = any_rate();
  std::uint64_t freed_ = any_rate();
  std::uint64_t arenas_ = any_rate();
  std::uint64_t buffer_ = any_rate();
  std::uint64_t old_block_ = any_rate();
  std::uint64_t stack_ = any_rate();
  std::uint64_t buffer_mapped_at_ = between(1, 2);
};

constexpr unsigned kProcessesToTry = 200;

TEST(UnprobedGrowth, NoMixOfHealthyGrowthGetsAWarning) {
  for (unsigned seed = 0; seed < kProcessesToTry; ++seed) {
    const Process process = GrowingProcess(seed, seed % 2 == 0).run(0).processes.front();
    EXPECT_TRUE(process.warnings.empty() && process.heap_probed) << "seed " << seed;
  }
}

TEST(UnprobedGrowth, AnAllocatorThatOutgrowsTheRestIsNamedAndItsBlocksAreNotCalledFreed) {
  for (unsigned seed = 0; seed < kProcessesToTry; ++seed) {
    GrowingProcess growing(seed, seed % 2 == 0);
    const Snapshot snapshot = growing.run(2 * growing.healthy_rate() + (2 << 20));
    const Process& process = snapshot.processes.front();
    ASSERT_EQ(process.warnings.size(), 1) << "seed " << seed;
    EXPECT_TRUE(contains(process.warnings.front().message, "/lib/libslab.so")) << "seed " << seed;
    EXPECT_EQ(process.account[AccountPart::kHeldByAllocator], 0) << "seed " << seed;
    EXPECT_EQ(std::ranges::count(snapshot.findings, FindingKind::kRetention, &Finding::kind), 0) << "seed " << seed;
  }
}

}  // namespace
}  // namespace livebytes::test
