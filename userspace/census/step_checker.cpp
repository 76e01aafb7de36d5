#include "census/step_checker.h"

#include <algorithm>
#include <bit>

namespace livebytes {

StepChecker::Record& StepChecker::record_of(PathId path) {
  if (path >= records_.size()) records_.resize(path + 1);
  return records_[path];
}

bool StepChecker::is_large(Origin origin) const {
  return origin.block != BlockIndex::kNone && index_.range_of(origin.block).size() > kLargestSmallBlock;
}

// A pointer that a former block has left in a string's unused end would pass a fresh look. But it is rare, whereas most
// records that only begin with text have theirs.
bool StepChecker::is_usual_for_strings(PathId path, std::uint32_t strings) {
  constexpr std::uint64_t kOneIn = 16;
  return ++steps_from_strings_[path] * kOneIn >= strings;
}

bool StepChecker::check(Step step, PathId path, Seen seen, Origin origin) {
  constexpr std::size_t kMostWaitingOnATable = 1 << 16;
  auto& [score, hopeless_steps] = record_of(path);
  // Such a path takes objects of any kind, so there is nothing to learn.
  if (paths_.is_flat(path) && paths_.trait_of(paths_.last_kind(path)).nature != Nature::kNative) {
    score = kTrusted;
    return true;
  }
  if (path != step.holder && kinds_.is_string(paths_.last_kind(step.holder))) {
    if (is_usual_for_strings(path, seen.holders)) score = kTrusted;
    if (score == kTrusted) return true;
  } else {
    // A cache's table begins with its oldest entries, which are the first to go. So ever later ones are tried too.
    const bool is_retry = score == kHopeless && is_large(origin) && std::has_single_bit(++hopeless_steps);
    const bool passes = (score > kHopeless || is_retry) && holds_now(step, seen, origin);
    score = std::max(score + (passes ? 1 : -1), kHopeless);
    if (passes) return true;
  }
  const bool has_hope = score > kHopeless || (is_large(origin) && waiting_.size() < kMostWaitingOnATable);
  if (!is_put_off_[step.block] && has_hope) waiting_.push_back({step, path});
  is_put_off_[step.block] = true;
  return false;
}

std::vector<StepChecker::Step> StepChecker::take_vindicated() {
  std::vector<Step> steps;
  std::erase_if(waiting_, [&](const Waiting& waiting) {
    int& score = records_[waiting.path].score;
    if (score <= 0) return false;
    score = kTrusted;
    steps.push_back(waiting.step);
    return true;
  });
  return steps;
}

bool StepChecker::holds_now(Step step, Seen seen, Origin origin) {
  const AddressRange block = index_.range_of(step.block);
  if (origin.block != BlockIndex::kNone) return block_holds_now(index_.range_of(origin.block), block, seen);
  if (origin.place == 0) return is_like(block.start, block, seen);
  const auto word = memory_.read<1>(origin.place);
  return word && is_like(word->front(), block, seen);
}

bool StepChecker::block_holds_now(AddressRange holder, AddressRange block, Seen seen) {
  // A small holder may have swapped the block for another. In a large one, trying each pointer would take too long.
  const bool is_small = holder.size() <= kLargestSmallBlock;
  const auto leads_to_its_like = [&](std::uint64_t word) {
    return (is_small || block.contains(address_in(word))) && !holder.contains(address_in(word)) &&
           is_like(word, block, seen);
  };
  std::vector<std::uint64_t> words;
  for (std::uint64_t at = holder.start; at < holder.end; at += words.size() * kWordBytes) {
    if (!is_small && pages_left_ == 0) return is_like(block.start, block, seen);
    if (!is_small) --pages_left_;
    words.resize((std::min(holder.end, round_down(at, kPageBytes) + kPageBytes) - at) / kWordBytes);
    if (memory_.read(at, words) && std::ranges::any_of(words, leads_to_its_like)) return true;
  }
  return false;
}

// Whether `word` now points to a block of the kind that this one was seen to be.
bool StepChecker::is_like(std::uint64_t word, AddressRange block, Seen seen) {
  const BlockIndex::Hit hit = word < kPageBytes ? BlockIndex::Hit() : index_.find(address_in(word));
  if (!hit.is_in_heap) return false;
  // A block that is newer than the index is taken to be of the same size.
  const std::uint64_t start = round_down(address_in(word), kWordBytes);
  const AddressRange other =
      hit.block == BlockIndex::kNone ? AddressRange{start, start + block.size()} : index_.range_of(hit.block);
  Kinds::FirstWords first{};
  // Words on a page that is not in memory stay zero, as they do in a pass.
  for (std::size_t count = std::min<std::uint64_t>(first.size(), other.size() / kWordBytes); count != 0; --count) {
    if (memory_.read(other.start, std::span(first).first(count))) break;
  }
  return kinds_.of(other.size(), first, seen.pointers) == seen.kind;
}

}  // namespace livebytes
