// Follows glibc's lists of freed chunks. Those in a thread's cache or a fast bin look as if they were in use.
#pragma once

#include "heaps/glibc_state.h"
#include "heaps/heap.h"

namespace livebytes::glibc {

// What one pass learns for the next.
struct ListKnowledge {
  bool are_links_masked = false;       // with their own address, from 2.32
  std::set<std::uint64_t> cache_keys;  // the second word of a cached block, from 2.29
};

class FreeLists {
 public:
  FreeLists(Memory& memory, BlockSink& sink, Heap& heap, ListKnowledge& known)
      : memory_(memory), sink_(sink), heap_(heap), known_(known), keys_(known.cache_keys) {}

  // For each chunk of a walk, with as much of its block as is at hand. Returns whether that shows it to be cached.
  bool notice(std::uint64_t chunk, std::uint64_t size, Words block) {
    steps_left_ += 4;
    if (size >= kLeastCacheChunk && size <= kLargestCacheChunk) consider_as_cache(chunk, size, block);
    return !keys_.empty() && size <= kLargestCached && block.size() >= 2 && keys_.contains(block[1]);
  }

  // After the walks, these take what they find out of the sink.
  void follow_thread_caches();
  void follow_fast_bins(const Arena& arena);
  // Only looks for damage, which in a running process would be all over.
  void check_bins(const Arena& arena, Layout layout);

 private:
  static constexpr std::uint64_t kLeastCacheChunk = 0x250, kLargestCacheChunk = 0x300, kLargestCached = 0x410;

  struct List {
    std::string_view name;
    std::uint64_t head = 0;        // the address of its first link
    std::uint64_t chunk_size = 0;  // or 0 for any
    bool is_thread_cache = false;  // its links point to blocks, and a fast bin's to chunks
    bool is_locked = false;
  };
  struct Listed {
    std::uint64_t block = 0, size = 0, link = 0, key = 0;
  };

  void consider_as_cache(std::uint64_t chunk, std::uint64_t size, Words block);
  std::optional<Listed> read_listed(const List& list, std::uint64_t link);
  std::optional<Damage> follow_once(const List& list);
  void follow(const List& list);
  void take_out(const List& list, const Listed& listed);

  Memory& memory_;
  BlockSink& sink_;
  Heap& heap_;
  ListKnowledge& known_;
  const std::set<std::uint64_t> keys_;  // as they were when the walks began
  std::vector<AddressRange> cache_candidates_;
  std::int64_t steps_left_ = 1000;  // and some more for each chunk, so that no set of lists takes for ever
  std::uint64_t last_key_ = 0;
};

}  // namespace livebytes::glibc
