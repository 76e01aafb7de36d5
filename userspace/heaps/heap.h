// What a finder tells of one allocator's heap.
#pragma once

#include <set>

#include "heaps/memory.h"
#include "model/warning.h"

namespace livebytes {

// Takes the blocks in use, each with its address as the program knows it and its usable size.
class BlockSink {
 public:
  virtual ~BlockSink() = default;

  virtual void add(std::uint64_t address, std::uint64_t size) = 0;
  // For one that has turned out to lie in a cache of freed blocks. Returns false if it is known not to be there.
  virtual bool remove(std::uint64_t address, std::uint64_t size) = 0;
};

// A place where the allocator's own records make no sense. In a running process, that may be only for a moment.
struct Damage {
  enum class Kind : std::uint8_t { kHeader, kTopHeader, kLink, kLoop };

  Kind kind{};
  std::uint64_t address = 0;  // of the block, as the program knew it
  std::string_view list;      // that a freed block is on
  std::uint64_t size = 0;     // of a freed block
  bool is_locked = false;     // a thread was at work on its arena
};

// A block in which the allocator lists a thread's cached ones. What lies beyond a list's end is stale, unless that
// thread is just filling or emptying it.
struct CacheBlock {
  std::uint64_t address = 0;
  std::uint64_t in_thread = 0;  // an address in the thread's own storage
};

struct Heap {
  std::string_view allocator;
  // The allocator's memory and state. Outside blocks in use, what points from there holds nothing.
  RangeSet territory;
  std::uint64_t state_address = 0;  // of its main arena, or 0

  // As the allocator itself counts: with headers, and with what its threads have cached.
  std::uint64_t in_use_bytes = 0;
  std::uint64_t cached_bytes = 0;
  // These two count only what is in memory. The second is the part of the first that is whole pages.
  std::uint64_t free_bytes = 0;
  std::uint64_t free_page_bytes = 0;
  std::uint64_t skipped_bytes = 0;  // in which no block could be made out

  std::vector<CacheBlock> cache_blocks;
  // Some blocks of these sizes may be cached, as their lists changed too quickly to be read.
  std::set<std::uint64_t> doubtful_sizes;
  std::vector<Damage> damage;
  std::vector<Warning> warnings;

  void count_free(Memory& memory, AddressRange range) {
    free_bytes += memory.bytes_in_memory(range);
    const AddressRange pages{round_up(range.start, kPageBytes), round_down(range.end, kPageBytes)};
    if (pages.start < pages.end) free_page_bytes += memory.bytes_in_memory(pages);
  }
  void note(const Damage& found) {
    constexpr std::size_t kMostDamage = 16;
    if (damage.size() < kMostDamage) damage.push_back(found);
  }
};

}  // namespace livebytes
