// Finds glibc's arenas by their shape, with no symbols and no version. docs/census.md has the layouts.
#pragma once

#include "heaps/memory.h"

namespace livebytes::glibc {

inline constexpr std::uint64_t kHeaderBytes = 16;  // the size of the chunk before, and its own
inline constexpr std::uint64_t kLeastChunk = 32;
inline constexpr std::uint64_t kPreviousInUse = 1, kIsMapped = 2, kNotMain = 4;

constexpr std::uint64_t size_in(std::uint64_t header) { return header & ~std::uint64_t{7}; }
// A block also has the first word of the next chunk's header.
constexpr std::uint64_t usable_size(std::uint64_t chunk_size) { return chunk_size - kWordBytes; }

// Where an arena's fields lie. From its top chunk on, all versions are alike.
struct Layout {
  static constexpr std::uint64_t kFastBins = 16, kFastBinCount = 10, kBinCount = 127;

  std::uint64_t top = 0;

  [[nodiscard]] constexpr bool has_fast_bins() const { return top > kFastBins; }
  [[nodiscard]] constexpr std::uint64_t bins() const { return top + 16; }
  [[nodiscard]] constexpr std::uint64_t next() const { return bins() + kBinCount * 16 + 16; }
  [[nodiscard]] constexpr std::uint64_t system_bytes() const { return next() + 24; }
  [[nodiscard]] constexpr std::uint64_t size() const { return next() + 40; }
};

struct Arena {
  std::uint64_t address = 0;
  std::uint64_t top = 0;
  std::uint64_t system_bytes = 0;
  bool is_main = false;
  bool is_locked = false;
  bool is_scattered = false;       // the main arena, once brk has failed
  std::vector<AddressRange> runs;  // of chunks, one after another
};

struct State {
  Layout layout;
  std::vector<Arena> arenas;  // the main one first
  RangeSet records;           // of the arenas and their heaps
  // The allocator's own sum of the chunks that are mappings.
  std::optional<std::uint64_t> mapped_bytes;
};

// One for each copy of glibc whose malloc has been called.
std::vector<State> find_states(Memory& memory);

}  // namespace livebytes::glibc
