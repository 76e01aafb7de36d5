#include "census/chains.h"

#include <unordered_set>

#include "abi/pools.h"

namespace livebytes {

bool ChainFinder::may_have_changed(std::uint32_t block, std::uint32_t target) const {
  return block == BlockIndex::kNone || target == BlockIndex::kNone || !weights_.is_claimed(target) ||
         weights_.is_changing(target) || !graph_.points_to(block, target);
}

// What lies behind a generator or a module is its own variables'.
bool ChainFinder::has_variables(Words object) const {
  const bool is_object = object.size() >= 2 && lb_is_reference_count(object[0]);
  const PythonType* type = is_object ? blocks_.process().objects.type_at(object[1]) : nullptr;
  return type && (type->family == PythonType::Family::kGenerator || type->family == PythonType::Family::kFrame ||
                  type->family == PythonType::Family::kModule);
}

std::vector<std::uint64_t> ChainFinder::read_afresh(std::uint64_t address) {
  constexpr std::uint64_t kWhereUnknown = 64;
  --reads_left_;
  // Within a pool, an address that was a block's is still one of that size. Elsewhere, glibc's header tells.
  const std::uint32_t block = block_at(address);
  std::uint64_t bytes = block == BlockIndex::kNone ? kWhereUnknown : graph_.index().range_of(block).end - address;
  if (!blocks_.pools().contains(address)) {
    // make_shared puts its counts before the object.
    const auto before = memory_.read<3>(address - 3 * kWordBytes).value_or(std::array<std::uint64_t, 3>());
    for (const std::uint64_t lead : {2, 0}) {
      const std::uint64_t chunk = round_down(before.at(2 - lead), kWordBytes);
      if (chunk >= 32 && chunk <= kLargestSmallBlock && chunk % 16 == 0) bytes = chunk - (lead + 1) * kWordBytes;
    }
  }
  std::vector<std::uint64_t> words(std::min(bytes, kLargestSmallBlock) / kWordBytes);
  if (!memory_.read(address, words)) words.clear();
  return words;
}

std::vector<std::uint32_t> ChainFinder::links_from(std::uint32_t first) {
  // An instance, its dictionary and that one's table.
  constexpr int kLongestLink = 3;
  constexpr std::size_t kMostLinks = 128 << 10, kMostPointers = 32;
  std::vector<std::uint32_t> links{first};
  std::unordered_set<std::uint32_t> seen{first};
  for (std::size_t next = 0; next < links.size() && links.size() < kMostLinks && steps_left_ > 0; ++next) {
    const std::size_t known = links.size();
    std::vector<std::uint32_t> level{links[next]};
    for (int step = 0; step < kLongestLink && links.size() == known; ++step) {
      for (const std::uint32_t block : std::exchange(level, {})) {
        if (graph_.count_targets(block) > kMostPointers) continue;
        graph_.for_each_target(block, [&](std::uint32_t target) {
          --steps_left_;
          if (graph_.is_marked(target) || kinds_.is_code(graph_.kind_of(target))) return;
          if (graph_.kind_of(target) != graph_.kind_of(first)) return level.push_back(target);
          if (seen.insert(target).second) links.push_back(target);
        });
      }
    }
  }
  return links;
}

Chain ChainFinder::behind(std::uint64_t object) {
  // A new object often has the very addresses that the one before it had, for its first few blocks.
  constexpr std::size_t kAlwaysRead = 16, kMostRead = 2048, kFewestLinks = 16;
  struct Visit {
    std::uint64_t address = 0;
    std::size_t from = 0;
    KindId type = Kinds::kNoType;
  };
  std::vector<Visit> open{{object}};
  std::unordered_set<std::uint64_t> seen{object};
  for (std::size_t next = 0; next < std::min(open.size(), kMostRead) && reads_left_ > 0; ++next) {
    const std::uint32_t block = block_at(open[next].address);
    const std::vector<std::uint64_t> words = read_afresh(open[next].address);
    const KindId type = open[next].type = kinds_.type_at_start(words);
    const bool may_be_link =
        block != BlockIndex::kNone && graph_.kind_of(block) == type && !blocks_.trait_of(block).is_container;
    if (type == Kinds::kNoType ? next == 0 : kinds_.is_code(type)) continue;
    if (has_variables(words)) continue;
    if (Chain chain{open.front().type, may_be_link ? links_from(block) : std::vector<std::uint32_t>()};
        chain.links.size() >= kFewestLinks) {
      for (std::size_t link = next; link != 0; ++chain.steps)
        chain.fresh_links += open[link = open[link].from].type == type;
      return chain;
    }
    for (const std::uint64_t word : words) {
      if (word < kAddressLimit && word % kWordBytes == 0 && graph_.index().find(word).is_in_heap &&
          (open.size() < kAlwaysRead || may_have_changed(block, block_at(word))) && seen.insert(word).second)
        open.push_back({word, next});
    }
  }
  return {};
}

}  // namespace livebytes
