#include "exporters/pprof/store_profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

namespace livebytes {
namespace {

constexpr const char* kOtherStacksFrame = "[other stacks]";
// Pyroscope takes 16,000 samples. The rest of that, and of kMostStoreBytes, is for the sums.
constexpr std::size_t kMostStacks = 15'000;
constexpr std::size_t kMostStackBytes = 1600 << 10;
constexpr std::size_t kMostProcessSums = 900;
constexpr std::size_t kMostComments = 50;

// A stack matters by its share of what is live or of what was allocated, whichever is greater.
void sort_by_share(std::vector<ProfileSample>& samples) {
  double live = 1;
  double allocated = 1;
  for (const ProfileSample& sample : samples) {
    live += static_cast<double>(sample.live.bytes);
    allocated += static_cast<double>(sample.allocated.bytes);
  }
  std::ranges::stable_sort(samples, std::greater(), [&](const ProfileSample& sample) {
    return std::max(static_cast<double>(sample.live.bytes) / live,
                    static_cast<double>(sample.allocated.bytes) / allocated);
  });
}

void add_amount(Amount& sum, const Amount& amount) {
  sum.bytes += amount.bytes;
  sum.count += amount.count;
}

// One for each process that its samples name, as far as there is room, and one for the rest. They point into `stacks`.
std::vector<ProfileSample> sums_of(std::span<const ProfileSample> samples, bool sums_allocated,
                                   std::deque<Stack>& stacks) {
  const auto frames = std::make_shared<Frames>(Frames{std::make_shared<Frame>(Frame{.function = kOtherStacksFrame})});
  std::vector<ProfileSample> sums;
  std::map<std::optional<Owner>, std::size_t> places;
  for (const ProfileSample& sample : samples) {
    const Owner& owner = sample.stack->owner;
    const bool is_named = sample.names_owner && std::holds_alternative<ProcessId>(owner) &&
                          (places.size() < kMostProcessSums || places.contains(owner));
    const auto [place, is_new] = places.try_emplace(is_named ? std::optional(owner) : std::nullopt, sums.size());
    if (is_new)
      sums.push_back({.stack = &stacks.emplace_back(Stack{.owner = owner, .frames = frames}), .names_owner = is_named});
    add_amount(sums[place->second].live, sample.live);
    if (sums_allocated) add_amount(sums[place->second].allocated, sample.allocated);
  }
  return sums;
}

}  // namespace

std::size_t write_store_profile(const Snapshot& snapshot, ProfileHeader header, std::vector<ProfileSample> samples,
                                bool sums_allocated, const ByteSink& sink) {
  header.most_text_bytes = kMostStoreTextBytes;
  header.comments.resize(std::min(header.comments.size(), kMostComments));
  sort_by_share(samples);
  const std::size_t kept = samples_that_fit(
      snapshot, header, std::span(samples).first(std::min(samples.size(), kMostStacks)), kMostStackBytes);
  std::deque<Stack> stacks;
  if (kept < samples.size()) {
    header.comments.push_back(fmt::format("{} small stacks are summed as {}{}", samples.size() - kept,
                                          kOtherStacksFrame, sums_allocated ? "" : ", without their alloc_ figures"));
    const std::vector<ProfileSample> sums = sums_of(std::span(samples).subspan(kept), sums_allocated, stacks);
    samples.resize(kept);
    samples.insert(samples.end(), sums.begin(), sums.end());
  }
  return write_profile(snapshot, header, samples, sink);
}

}  // namespace livebytes
