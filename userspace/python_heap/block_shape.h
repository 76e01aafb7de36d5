// Tells which words of a block are references. A block is reused without being cleared, and every container is on one
// of the collector's lists, so taking each word for a pointer would let anything hold everything.
#pragma once

#include "python_heap/object_reader.h"

namespace livebytes {

inline constexpr std::uint64_t kShapeBytes = 512;

struct BlockShape {
  static std::uint64_t bit_for(std::uint64_t offset) { return offset < kShapeBytes ? 1ULL << offset / kWordBytes : 0; }

  [[nodiscard]] bool ignores(std::uint64_t offset) const { return (ignored & bit_for(offset)) != 0; }
  [[nodiscard]] bool trusts(std::uint64_t offset) const {
    return offset < trusted_bytes && !(doubtful & bit_for(offset));
  }

  // A bit for each of the first 64 words.
  std::uint64_t ignored = 0;
  std::uint64_t doubtful = 0;
  // The words from here on are doubtful too, and from there on ignored.
  std::uint64_t trusted_bytes = UINT64_MAX;
  std::uint64_t scanned_bytes = UINT64_MAX;
  std::uint64_t requested_bytes = UINT64_MAX;  // if it is known
  std::uint64_t object = 0;                    // its address, if the block has one
  bool is_table = false;                       // of a dictionary's entries or an instance's values
};

// Words of a container's array that hold none of its items.
struct SpareRoom {
  std::uint64_t array = 0;  // its address; zero if there is none
  std::uint64_t first_word = 0;
  std::uint64_t end_word = UINT64_MAX;
};

// Both take the block's words, or at least the first kShapeBytes of them.
BlockShape shape_of_object(const PythonType& type, std::uint64_t address, Words block, const Interpreter& interpreter);
BlockShape shape_of_other(Words block, std::uint64_t size, const Interpreter& interpreter);
// A deque has some at each end.
std::array<SpareRoom, 2> spare_room_of(const PythonType& type, Words object, const Interpreter& interpreter);

}  // namespace livebytes
