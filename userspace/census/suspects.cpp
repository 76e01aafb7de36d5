#include "census/suspects.h"

#include <algorithm>
#include <numeric>

namespace livebytes {
namespace {

constexpr std::uint8_t kConfirmationsAsProof = 3;

}  // namespace

Suspects::Suspects(Memory& memory, const Graph& graph, bool with_fingerprints, const MayBeFree& may_be_free) {
  numbers_.reserve(graph.unmarked_count());
  for (std::uint32_t block = 0; block < graph.index().count(); ++block) {
    if (!graph.is_marked(block)) numbers_.push_back(block);
  }
  if (numbers_.empty()) return;
  suspects_.reserve(numbers_.size());
  is_cleared_.resize(numbers_.size());
  confirmations_.resize(numbers_.size());
  std::vector<std::uint32_t> doubtful;
  memory.forget_window();
  graph.index().for_each_block([&](std::uint32_t block, std::uint64_t address, std::uint64_t size) {
    if (graph.is_marked(block)) return;
    std::uint64_t hash = size;
    std::uint64_t first_word = 0;
    const bool is_read = with_fingerprints || size <= kLargestSmallBlock;
    memory.for_each_stretch({address, is_read ? address + size : address}, [&](std::uint64_t at, Words words) {
      if (at == address) first_word = words.front();
      for (const std::uint64_t word : words) hash = std::rotl(hash ^ word, 29) * 0x9e3779b97f4a7c15;
    });
    if (may_be_free(address, size, first_word)) doubtful.push_back(suspects_.size());
    suspects_.push_back({address, static_cast<std::uint32_t>(hash >> 32), static_cast<std::uint32_t>(edges_.size())});
    graph.for_each_target(block, [&](std::uint32_t target) {
      if (!graph.is_marked(target)) edges_.push_back(std::ranges::lower_bound(numbers_, target) - numbers_.begin());
    });
  });
  for (const std::uint32_t suspect : doubtful) clear(suspect);
}

std::uint64_t Suspects::bytes_for(const Graph& graph) {
  // With its number, a pointer, and its place among the structures.
  return graph.unmarked_count() * (sizeof(Suspect) + 20);
}

std::uint64_t Suspects::bytes() const {
  return suspects_.size() * sizeof(Suspect) + (numbers_.size() + edges_.size()) * sizeof(std::uint32_t);
}

std::span<const std::uint32_t> Suspects::edges_of(std::size_t suspect) const {
  const std::size_t end = suspect + 1 < suspects_.size() ? suspects_[suspect + 1].first_edge : edges_.size();
  return std::span(edges_).first(end).subspan(suspects_[suspect].first_edge);
}

void Suspects::clear(std::size_t suspect) {
  if (is_cleared_[suspect]) return;
  is_cleared_[suspect] = true;
  for (std::vector<std::size_t> open{suspect}; !open.empty();) {
    const std::size_t next = open.back();
    open.pop_back();
    for (const std::uint32_t target : edges_of(next)) {
      if (!is_cleared_[target]) open.push_back(target);
      is_cleared_[target] = true;
    }
  }
}

bool Suspects::confirm(Suspects earlier) {
  // Gives each of `all` that `other` lacks, or has cleared, to `lacking`.
  const auto compare = [this](Suspects& all, const Suspects& other, auto&& lacking) {
    std::size_t next = 0;
    for (std::size_t suspect = 0; suspect < all.suspects_.size(); ++suspect) {
      const Suspect& own = all.suspects_[suspect];
      while (next < other.suspects_.size() && other.suspects_[next].address < own.address) ++next;
      const bool is_same = next < other.suspects_.size() && other.suspects_[next].address == own.address &&
                           other.suspects_[next].fingerprint == own.fingerprint && !other.is_cleared_[next];
      if (!is_same) lacking(suspect);
      if (is_same && &all == this)
        confirmations_[suspect] = std::min<int>(other.confirmations_[next] + 1, kConfirmationsAsProof);
    }
  };
  const auto before = std::ranges::count(earlier.is_cleared_, false);
  compare(earlier, *this, [&](std::size_t suspect) { earlier.clear(suspect); });
  compare(*this, earlier, [&](std::size_t suspect) { clear(suspect); });
  // Among many that are lost, a stale pointer clears a few in every pass.
  return before - std::ranges::count(is_cleared_, false) <= before / 1000;
}

void Suspects::vouch_for_all() { std::ranges::fill(confirmations_, kConfirmationsAsProof); }

void Suspects::clear_unproven() {
  for (std::size_t suspect = 0; suspect < suspects_.size(); ++suspect) {
    if (is_cleared_[suspect]) confirmations_[suspect] = 0;
  }
  for (std::size_t suspect = 0; suspect < suspects_.size(); ++suspect) {
    if (confirmations_[suspect] < kConfirmationsAsProof) clear(suspect);
  }
}

Suspects::Structures Suspects::structures(const BlockIndex& index) const {
  Structures found{std::vector<std::uint32_t>(suspects_.size()), std::vector<std::uint64_t>(suspects_.size())};
  std::vector<std::uint32_t>& leaders = found.leaders;
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::uint32_t suspect) {
    while (leaders[suspect] != suspect) suspect = leaders[suspect] = leaders[leaders[suspect]];
    return suspect;
  };
  for (std::uint32_t suspect = 0; suspect < suspects_.size(); ++suspect) {
    for (const std::uint32_t target : edges_of(suspect)) {
      if (!is_cleared_[suspect] && !is_cleared_[target]) leaders[leader_of(target)] = leader_of(suspect);
    }
  }
  std::uint32_t suspect = 0;
  index.for_each_block([&](std::uint32_t block, std::uint64_t /*address*/, std::uint64_t size) {
    if (suspect == numbers_.size() || numbers_[suspect] != block) return;
    leaders[suspect] = leader_of(suspect);
    if (!is_cleared_[suspect]) found.bytes[leaders[suspect]] += size;
    ++suspect;
  });
  return found;
}

std::uint64_t Suspects::bytes_of_blocks(const BlockIndex& index) const {
  const std::vector<std::uint64_t> bytes = structures(index).bytes;
  return std::reduce(bytes.begin(), bytes.end());
}

std::uint64_t Suspects::bytes_of_largest_structure(const BlockIndex& index) const {
  return suspects_.empty() ? 0 : std::ranges::max(structures(index).bytes);
}

std::uint64_t Suspects::allow_for_registers(const BlockIndex& index, std::size_t registers) {
  if (registers == 0 || suspects_.empty()) return 0;
  const Structures found = structures(index);
  std::vector<std::uint64_t> largest(registers + 1);
  std::partial_sort_copy(found.bytes.begin(), found.bytes.end(), largest.begin(), largest.end(), std::greater());
  std::uint64_t cleared = 0;
  for (std::size_t suspect = 0; suspect < suspects_.size(); ++suspect) {
    if (found.bytes[found.leaders[suspect]] <= 2 * largest.back()) continue;
    is_cleared_[suspect] = true;
    cleared += found.bytes[suspect];
  }
  return cleared;
}

std::vector<bool> Suspects::blocks(std::uint32_t count) const {
  std::vector<bool> is_suspect(count);
  for (std::size_t suspect = 0; suspect < numbers_.size(); ++suspect)
    is_suspect[numbers_[suspect]] = !is_cleared_[suspect];
  return is_suspect;
}

}  // namespace livebytes
