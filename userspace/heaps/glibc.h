// The finder for glibc 2.28 to 2.43.
#pragma once

#include "heaps/glibc_lists.h"

namespace livebytes {

class GlibcFinder {
 public:
  // `claimed` is other allocators' memory. Nothing is returned if glibc's malloc has never been called.
  std::optional<Heap> find(Memory& memory, BlockSink& sink, const RangeSet& claimed, bool stands_still);

 private:
  glibc::ListKnowledge known_;
};

// Whether a block begins as a freed one does that is on a list, and so may be one that a thread is just moving.
bool has_masked_link(std::uint64_t block, std::uint64_t first_word, const RangeSet& territory);

}  // namespace livebytes
