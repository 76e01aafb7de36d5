#include "census/graph.h"

#include <algorithm>

#include "census/huge_pages.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostDangling = 1 << 20, kMostAfterLinks = 1 << 16;
constexpr std::uint64_t kPrefetchBytes = 1024;
// For each block's traits and weight.
constexpr std::uint64_t kMoreForPython = 16;

// It leaves the window where the block begins.
[[gnu::always_inline]] inline Kinds::FirstWords first_words_of(Memory& memory, std::uint64_t address,
                                                               std::uint64_t size) {
  Kinds::FirstWords first{};
  const std::size_t count = std::min<std::uint64_t>(first.size(), size / kWordBytes);
  const Words seen = memory.words_from(address);
  for (std::size_t word = 0; word < first.size(); ++word)
    first[word] = word < std::min(count, seen.size()) ? seen[word] : 0;
  if (seen.size() < count) memory.read(address + seen.size_bytes(), std::span(first).first(count).subspan(seen.size()));
  return first;
}

}  // namespace

void Graph::add_edges(std::uint32_t block, std::uint64_t at, Words words, std::uint64_t offset,
                      const BlockShape& shape) {
  std::uint32_t last = BlockIndex::kNone;
  for (const std::uint64_t& word : words) {
    if (word < kPageBytes) continue;
    const BlockIndex::Hit hit = index_->find(address_in(word));
    // An object that refers to itself is a cycle.
    if (!hit.is_in_heap || (hit.block == block && word != shape.object)) continue;
    const std::uint64_t further = (&word - words.data()) * kWordBytes;
    if (shape.ignores(offset + further)) continue;
    const bool is_trusted = word < kAddressLimit && shape.trusts(offset + further);
    if (hit.block == BlockIndex::kNone) {
      if (word % kWordBytes == 0 && is_trusted && dangling_.size() < kMostDangling)
        dangling_.push_back({word, at + further, block});
      continue;
    }
    const std::uint32_t edge = hit.block | (hit.is_near_start && is_trusted ? 0 : kWeak);
    if (std::exchange(last, edge) == edge || edges_.size() == edges_.capacity()) continue;
    edges_.push_back(edge);
    if (edge_words_.capacity() != 0)
      edge_words_.push_back(std::min<std::uint64_t>((offset + further) / kWordBytes, UINT16_MAX));
  }
}

// An array may be read before its container, so this waits until all have been.
void Graph::distrust_spare_words(std::span<const PythonBlocks::SpareWords> spare) {
  for (const auto& [block, first, end] : spare) {
    const std::uint32_t first_edge = nodes_[block].first_edge;
    for (std::uint32_t edge = nodes_[block + 1].first_edge; edge-- > first_edge;) {
      // No word gives two edges.
      const std::uint32_t word = std::max<std::uint32_t>(edge_words_[edge], edge - first_edge);
      if (word < first) break;
      if (word < end) edges_[edge] |= kWeak;
    }
  }
  edge_words_ = std::vector<std::uint16_t>();
}

std::optional<Graph> Graph::read(Memory& memory, const BlockIndex& index, Kinds& kinds, Paths& paths,
                                 PythonBlocks* python, std::uint64_t most_bytes) {
  // The queue can come to hold most blocks.
  const std::uint64_t for_nodes =
      (index.count() + 1ULL) * (sizeof(Node) + sizeof(std::uint32_t) + (python ? kMoreForPython : 0));
  if (for_nodes >= most_bytes) return std::nullopt;
  std::uint64_t words = 1;
  index.for_each_block([&](std::uint32_t, std::uint64_t, std::uint64_t size) { words += size / kWordBytes; });
  Graph graph(index, paths);
  reserve_in_huge_pages(graph.nodes_, index.count() + 1ULL);
  graph.nodes_.resize(index.count() + 1ULL);
  graph.ends_with_pointer_.resize(index.count());
  graph.unmarked_ = index.count();
  const std::uint64_t for_edge = sizeof(std::uint32_t) + (python ? sizeof(std::uint16_t) : 0);
  // Only the part that is used takes memory, and it is never copied.
  reserve_in_huge_pages(graph.edges_,
                        std::min<std::uint64_t>({words, (most_bytes - for_nodes) / for_edge, UINT32_MAX}));
  if (python) graph.edge_words_.reserve(graph.edges_.capacity());
  const auto is_full = [&] { return graph.edges_.size() == graph.edges_.capacity(); };

  std::uint64_t prefetched_until = 0;
  // Only a little ahead, so that the loads overlap with the work on the blocks before.
  const auto prefetch = [&](AddressRange part) {
    const std::uint64_t from = std::max(part.start, prefetched_until);
    Words ahead = memory.in_window(from);
    ahead = ahead.first(std::min<std::uint64_t>(ahead.size(), (part.end + kPrefetchBytes - from) / kWordBytes));
    prefetched_until = from + ahead.size_bytes();
    for (const std::uint64_t word : ahead) {
      if (word >= kPageBytes && word < kAddressLimit) index.prefetch(word);
    }
  };
  index.for_each_block([&](std::uint32_t block, std::uint64_t address, std::uint64_t size) {
    if (is_full()) return;
    const Kinds::FirstWords first = first_words_of(memory, address, size);
    const auto [type, shape] = python ? python->read({address, address + size}, first) : PythonBlocks::Reading();
    std::uint64_t last_word = 0;
    const AddressRange scanned{address, address + std::min(size, shape.scanned_bytes)};
    memory.for_each_stretch(scanned, [&, &shape = shape](std::uint64_t at, Words part) {
      prefetch({at, at + part.size_bytes()});
      graph.add_edges(block, at, part, at - address, shape);
      last_word = part.back();
    });
    graph.ends_with_pointer_[block] =
        graph.edges_.size() >= graph.nodes_[block].first_edge + 2 && index.block_at(last_word) == graph.edges_.back();
    graph.nodes_[block + 1].first_edge = graph.edges_.size();
    graph.nodes_[block].label =
        type ? kinds.of_object(*type) : kinds.of_other(size, first, graph.edges_of(block).size());
    if (kinds.is_string(graph.nodes_[block].label)) graph.distrust(block, false);
  });
  if (is_full()) return std::nullopt;
  if (python) graph.distrust_spare_words(python->take_spare_words());
  return graph;
}

bool Graph::points_to(std::uint32_t block, std::uint32_t target) const {
  return std::ranges::any_of(edges_of(block), [&](std::uint32_t edge) { return (edge & ~kWeak) == target; });
}

bool Graph::points_to_own_kind(std::uint32_t block) const {
  return std::ranges::any_of(edges_of(block),
                             [&](std::uint32_t edge) { return kind_of(edge & ~kWeak) == kind_of(block); });
}

void Graph::distrust(std::uint32_t block, bool entirely) {
  for (std::uint32_t edge = nodes_[block].first_edge; edge < nodes_[block + 1].first_edge; ++edge)
    edges_[edge] = (entirely ? block : edges_[edge]) | kWeak;
}

// Each step from a block to the next misses the CPU's cache, so many are begun before any is waited for.
void Graph::spread() {
  constexpr std::size_t kAtOnce = 256;
  std::vector<std::uint32_t> blocks;
  std::vector<Target> targets;
  const auto mark_each = [&](std::vector<Target>& steps) {
    for (const Target& step : steps) mark(step.block, step.holder, {step.from});
    steps.clear();
  };
  const auto is_idle = [&] { return queue_.empty() && links_.empty(); };
  while (true) {
    if (links_.empty()) mark_each(after_links_);
    if (is_idle()) mark_each(forks_);
    if (is_idle()) return;
    const bool are_links = !links_.empty();
    std::deque<std::uint32_t>& next = are_links ? links_ : queue_;
    for (blocks.clear(); blocks.size() < kAtOnce && !next.empty(); next.pop_front())
      __builtin_prefetch(&nodes_[blocks.emplace_back(next.front())]);
    for (const std::uint32_t block : blocks) __builtin_prefetch(edges_of(block).data());
    for (const std::uint32_t block : blocks) {
      for (const std::uint32_t edge : edges_of(block)) {
        if (edge & untrusted_) continue;
        targets.push_back({edge & ~kWeak, block, path_of(block)});
        __builtin_prefetch(&nodes_[edge & ~kWeak]);
        if (targets.size() == kAtOnce) mark_all(targets, are_links);
      }
    }
    mark_all(targets, are_links);
  }
}

void Graph::mark_all(std::vector<Target>& targets, bool are_from_links) {
  for (const Target& target : targets) {
    if (is_marked(target.block)) continue;
    const bool is_link = nodes_[target.block].label == paths_->last_kind(target.holder);
    if (is_link && std::exchange(last_linked_, target.from) == target.from && ends_with_pointer_[target.from] &&
        edges_of(target.from).back() == target.block) {
      forks_.push_back(target);
    } else if (!is_link && !are_from_links && !links_.empty() && path_of(links_.front()) != target.holder &&
               after_links_.size() < kMostAfterLinks) {
      after_links_.push_back(target);
    } else {
      mark(target.block, target.holder, {target.from});
    }
  }
  targets.clear();
}

void Graph::trust_weak_pointers() {
  untrusted_ = 0;
  for (std::uint32_t block = 0; block < index_->count() && unmarked_ != 0; ++block) {
    if (!is_marked(block)) continue;
    for (const std::uint32_t edge : edges_of(block)) {
      if (edge & kWeak) mark(edge & ~kWeak, path_of(block), {block});
    }
  }
  spread();
}

void Graph::mark_rest(const std::function<bool(std::uint32_t)>& picks, PathId root) {
  if (unmarked_ == 0) return;
  untrusted_ = 0;
  const auto is_left = [&](std::uint32_t block) { return !is_marked(block) && picks(block); };
  std::vector<bool> is_pointed_to(index_->count());
  for (std::uint32_t block = 0; block < index_->count(); ++block) {
    if (is_left(block)) for_each_target(block, [&](std::uint32_t target) { is_pointed_to[target] = true; });
  }
  for (std::uint32_t block = 0; block < index_->count(); ++block) {
    if (!is_pointed_to[block] && is_left(block)) mark(block, root);
  }
  spread();
  // What is left is cycles, and what hangs from them.
  for (const bool needs_pointers : {true, false}) {
    for (std::uint32_t block = 0; block < index_->count(); ++block) {
      if (!is_left(block) || (needs_pointers && edges_of(block).empty())) continue;
      mark(block, root);
      spread();
    }
  }
}

void Graph::add_late_pointers(std::vector<LatePointer>& pointers) const {
  for (const auto& [address, place, from] : dangling_) {
    if (is_marked(from)) pointers.push_back({address, place, path_of(from)});
  }
}

}  // namespace livebytes
