// The blocks that no root has reached in any pass so far, and that nothing has shown to be in use.
// A lost block never changes, is never freed and gains no pointer. One that does any of these clears all it points to.
#pragma once

#include <algorithm>

#include "census/graph.h"

namespace livebytes {

class Suspects {
 public:
  // Tells, from a block's address, size and first word, whether the allocator may have it.
  using MayBeFree = std::function<bool(std::uint64_t, std::uint64_t, std::uint64_t)>;

  // Those of a graph that has been marked from its roots. Only one with fingerprints can be confirmed.
  Suspects(Memory& memory, const Graph& graph, bool with_fingerprints, const MayBeFree& may_be_free);
  static std::uint64_t bytes_for(const Graph& graph);

  // Keeps only those that were suspects in the pass before, as they are now. Returns whether that is nearly all.
  bool confirm(Suspects earlier);
  // These three are for passes that are seconds apart, between which more blocks are lost.
  // For a pass that can be believed by itself.
  void vouch_for_all();
  void clear_unproven();
  // Lets the cleared ones begin again.
  void reopen() { is_cleared_.assign(is_cleared_.size(), false); }

  // Each register that could not be read may hold a whole structure, which would then be one of few of its size.
  // Returns the bytes that this clears.
  std::uint64_t allow_for_registers(const BlockIndex& index, std::size_t registers);

  [[nodiscard]] bool empty() const { return std::ranges::count(is_cleared_, false) == 0; }
  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] std::uint64_t bytes_of_blocks(const BlockIndex& index) const;
  // Of the blocks that point to one another.
  [[nodiscard]] std::uint64_t bytes_of_largest_structure(const BlockIndex& index) const;
  // By their numbers in the graph.
  [[nodiscard]] std::vector<bool> blocks(std::uint32_t count) const;

 private:
  struct Suspect {
    std::uint64_t address = 0;
    std::uint32_t fingerprint = 0;  // of its size and content
    std::uint32_t first_edge = 0;
  };
  struct Structures {
    std::vector<std::uint32_t> leaders;  // of each suspect's
    std::vector<std::uint64_t> bytes;    // by leader
  };

  [[nodiscard]] std::span<const std::uint32_t> edges_of(std::size_t suspect) const;
  void clear(std::size_t suspect);
  [[nodiscard]] Structures structures(const BlockIndex& index) const;

  std::vector<Suspect> suspects_;  // in order of address
  std::vector<std::uint32_t> numbers_;
  std::vector<std::uint32_t> edges_;
  std::vector<bool> is_cleared_;
  std::vector<std::uint8_t> confirmations_;  // in a row
};

}  // namespace livebytes
