// Finds jemalloc's records of extents by their shape, with no symbols and no version. docs/census.md has the layouts.
#pragma once

#include "heaps/memory.h"

namespace livebytes::jemalloc {

// A run of pages: one large block, a slab of small ones, or free.
struct Extent {
  AddressRange range;
  std::uint64_t first_block = 0;
  std::uint64_t block_size = 0;  // 0 if it is free
  // For a slab with free places: where its bitmap begins in `Extents::bitmaps`. A bit is set for each of them.
  std::optional<std::uint32_t> bitmap;
  bool is_slab = false;
};

struct Extents {
  std::vector<Extent> all;  // in order, and none overlap
  std::vector<std::uint64_t> bitmaps;
  RangeSet metadata;
  std::vector<std::uint64_t> outside_pointers;  // from the metadata into other anonymous memory

  [[nodiscard]] const Extent* at(std::uint64_t address) const;
};

// jemalloc 5.0 takes a search of every page, which is made only if `is_expected`.
Extents find_extents(Memory& memory, bool is_expected);

}  // namespace livebytes::jemalloc
