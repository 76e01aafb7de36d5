#include "runtimes/go_samples.h"

#include <algorithm>
#include <cmath>

namespace livebytes {
namespace {

// A bucket has these words, then its stack, then the counts of four collections: the published one and three to come.
enum HeaderWord : std::uint8_t { kNext = 1, kKind, kSize = 4, kDepth, kHeaderWords };
constexpr std::uint64_t kKindOfMemory = 1;
constexpr std::uint64_t kDeepestGoStack = 1024;
constexpr std::size_t kCycles = 4;
constexpr std::size_t kCycleWords = 4;

// Small blocks are sampled less often. This is the estimate of Go's own profiles.
double blocks_per_sample(std::uint64_t size, std::uint64_t rate) {
  return rate <= 1 || size == 0 ? 1 : 1 / (1 - std::exp(-static_cast<double>(size) / static_cast<double>(rate)));
}

std::uint64_t scaled(std::uint64_t count, double factor) {
  return static_cast<std::uint64_t>(std::min(static_cast<double>(count) * factor, 1e18));
}

bool is_same_place(const FrameRef& left, const FrameRef& right) {
  return left->function == right->function && left->line == right->line;
}

}  // namespace

// The runtime also lists a made-up address for each caller of an inlined call, whose frames the first has given.
Frames GoSamples::frames_of(const std::vector<std::uint64_t>& returns) const {
  Frames frames;
  std::size_t callers = 0;
  for (const std::uint64_t address : returns) {
    const Frames here = namer_(address - 1);
    const bool is_given =
        here.size() <= callers && std::ranges::equal(here, std::span(frames).last(here.size()), is_same_place);
    if (!is_given) frames.insert(frames.end(), here.begin(), here.end());
    callers = here.size() - 1;
  }
  frames.shrink_to_fit();
  return frames;
}

std::uint32_t GoSamples::stack_of(const std::vector<std::uint64_t>& returns) {
  const std::uint64_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(returns.data()), returns.size() * kWordBytes});
  if (const auto known = stack_numbers_.find(hash); known != stack_numbers_.end()) return known->second;
  if (stacks_.size() > kMostGoStacks || frame_count_ > kMostGoFrames) return 0;
  frame_count_ += stacks_.emplace_back(std::make_shared<Frames>(frames_of(returns)))->size();
  return stack_numbers_[hash] = static_cast<std::uint32_t>(stacks_.size() - 1);
}

// Returns whether it came to the ones that it had.
bool GoSamples::add_new_buckets(Memory& memory, std::uint64_t newest) {
  std::uint64_t address = newest;
  for (std::size_t steps = 0; address != newest_; ++steps) {
    const auto header = memory.read<kHeaderWords>(address);
    if (!header || (*header)[kKind] != kKindOfMemory || (*header)[kDepth] > kDeepestGoStack ||
        steps == kMostGoBuckets || buckets_.size() == kMostGoBuckets)
      return false;
    if (!buckets_.contains(address)) {
      std::vector<std::uint64_t> returns((*header)[kDepth]);
      const std::uint64_t returns_at = address + kHeaderWords * kWordBytes;
      if (!returns.empty() && !memory.read(returns_at, returns)) return false;
      buckets_[address] = {returns_at + returns.size() * kWordBytes, (*header)[kSize], stack_of(returns)};
    }
    address = (*header)[kNext];
  }
  newest_ = newest;
  return true;
}

void GoSamples::read_counts(Memory& memory) {
  for (auto& entry : buckets_) {
    Bucket& bucket = entry.second;
    // The end of a new bucket may lie in a page that nothing has touched, and is then zero.
    std::array<std::uint64_t, kCycles * kCycleWords> words{};
    memory.for_each_stretch({bucket.counts_at, bucket.counts_at + sizeof(words)}, [&](std::uint64_t start, Words part) {
      std::ranges::copy(part, words.begin() + (start - bucket.counts_at) / kWordBytes);
    });
    // Counts never fall, so those of a page in swap stand.
    if (words[0] < bucket.published.made) continue;
    bucket.published = {words[0], words[1]};
    bucket.pending = {};
    for (std::size_t cycle = 1; cycle < kCycles; ++cycle) {
      bucket.pending.made += words.at(cycle * kCycleWords);
      bucket.pending.freed += words.at(cycle * kCycleWords + 1);
    }
  }
}

std::vector<Stack> GoSamples::read(Memory& memory, std::uint64_t newest, std::uint64_t rate) {
  is_partial_ = !add_new_buckets(memory, newest);
  read_counts(memory);
  // Later samples are mostly garbage, so like Go it shows them only until the first collection.
  const bool has_collected =
      std::ranges::any_of(buckets_, [](const auto& entry) { return entry.second.published.made != 0; });
  std::vector<Stack> rows(stacks_.size());
  for (const auto& [address, bucket] : buckets_) {
    const Counts& counts = has_collected ? bucket.published : bucket.pending;
    const std::uint64_t live = counts.made - std::min(counts.made, counts.freed);
    const double factor = blocks_per_sample(bucket.size, rate);
    Stack& row = rows[bucket.stack];
    row.live_count += scaled(live, factor);
    row.live_bytes += scaled(live * bucket.size, factor);
    row.allocated_count += scaled(counts.made, factor);
    row.allocated_bytes += scaled(counts.made * bucket.size, factor);
  }
  for (std::size_t number = 0; number < rows.size(); ++number) {
    Stack& row = rows[number];
    row.id = StackId{number};
    row.frames = stacks_[number];
    row.estimated = rate > 1;
    row.complete = !row.frames->empty() && row.frames->back()->function.starts_with("runtime.");
  }
  std::erase_if(rows, [](const Stack& row) { return row.allocated_count == 0; });
  return rows;
}

}  // namespace livebytes
