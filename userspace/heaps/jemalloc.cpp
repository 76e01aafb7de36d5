#include "heaps/jemalloc.h"

#include <algorithm>

#include "heaps/jemalloc_extents.h"

namespace livebytes {
namespace jemalloc {
namespace {

void add_blocks(Memory& memory, BlockSink& sink, const Extent& extent, const Extents& extents, Heap& heap) {
  const std::uint64_t places = extent.is_slab ? extent.range.size() / extent.block_size : 1;
  AddressRange free;
  for (std::uint64_t place = 0; place < places; ++place) {
    const std::uint64_t block = extent.first_block + place * extent.block_size;
    if (!extent.bitmap || (extents.bitmaps[*extent.bitmap + place / 64] >> place % 64 & 1) == 0) {
      sink.add(block, extent.block_size);
      heap.in_use_bytes += extent.block_size;
      continue;
    }
    if (free.end != block) heap.count_free(memory, std::exchange(free, {block, block}));
    free.end += extent.block_size;
  }
  heap.count_free(memory, free);
}

// A thread's cache has a bin of three words for each size class. Returns where the bin's blocks are listed.
std::optional<AddressRange> list_of_bin(const std::array<std::uint64_t, 3>& bin, const Extents& extents) {
  // In 5.3: the list's start, a count of requests, and the low 16 bits of three addresses, of which the last is its
  // end.
  const std::uint16_t listed = (bin[2] >> 32) - bin[0];
  const std::uint16_t room = (bin[2] >> 32) - (bin[2] >> 16);
  if (extents.at(bin[0]) || extents.metadata.contains(bin[0])) {
    if ((bin[0] | listed | room) % kWordBytes == 0 && listed <= room) return AddressRange{bin[0], bin[0] + listed};
  }
  // Before: a low mark and the count, 32 bits each, then the count of requests and the list's end.
  const std::uint64_t count = bin[0] >> 32;
  if (count <= UINT16_MAX / kWordBytes && extents.at(bin[2] - 1) && bin[2] % kWordBytes == 0)
    return AddressRange{bin[2] - count * kWordBytes, bin[2]};
  return std::nullopt;
}

class ThreadCaches {
 public:
  ThreadCaches(Memory& memory, BlockSink& sink, const Extents& extents, Heap& heap)
      : memory_(memory), sink_(sink), extents_(extents), heap_(heap) {}

  // An arena points into a ring of its threads' caches, which lie in their own storage.
  void follow_ring(std::uint64_t link) {
    constexpr std::size_t kMostLinks = 1 << 17;
    while (link != 0 && seen_.size() < kMostLinks && seen_.insert(link).second) {
      const std::uint64_t next = take_out_by_descriptor(link);
      link = next != 0 ? next : take_out_without_descriptor(link);
    }
  }

 private:
  static constexpr std::uint64_t kBinBytes = 3 * kWordBytes;
  static constexpr std::uint64_t kFewestSmallBins = 30;

  // A descriptor has two links, and then points to the bins; before 5.3, to the small and to the large ones.
  // This and the next return the ring's next link, or 0.
  std::uint64_t take_out_by_descriptor(std::uint64_t descriptor) {
    constexpr std::uint64_t kNear = 16 << 10;
    const auto is_beside = [&](std::uint64_t bins) { return bins - descriptor + kNear < 2 * kNear; };
    const auto words = memory_.read<4>(descriptor);
    if (!words || !is_beside((*words)[2]) || take_out_bins((*words)[2], kFewestSmallBins) == 0) return 0;
    if (is_beside((*words)[3])) take_out_bins((*words)[3], 1);
    return (*words)[0];
  }

  // In 5.0 a cache has two words, its small bins, two links, 12 bytes, a byte for each of those bins, and the large
  // ones.
  std::uint64_t take_out_without_descriptor(std::uint64_t cache) {
    const std::uint64_t count = take_out_bins(cache + 2 * kWordBytes, kFewestSmallBins);
    const std::uint64_t links = cache + 2 * kWordBytes + count * kBinBytes;
    const auto next = count == 0 ? std::nullopt : memory_.read<1>(links);
    if (next) take_out_bins(round_up(links + 2 * kWordBytes + 12 + count, kWordBytes), 1);
    return next ? next->front() : 0;
  }

  // Returns how many there are, or 0 if that is too few to be sure that they are bins.
  std::uint64_t take_out_bins(std::uint64_t first, std::uint64_t fewest) {
    constexpr std::uint64_t kMostBins = 80;
    std::vector<AddressRange> lists;
    for (std::uint64_t place = first; lists.size() < kMostBins && !taken_bins_.contains(place); place += kBinBytes) {
      const auto bin = memory_.read<3>(place);
      const auto list = bin ? list_of_bin(*bin, extents_) : std::nullopt;
      if (!list) break;
      lists.push_back(*list);
    }
    if (lists.size() < fewest) return 0;
    taken_bins_.add({first, first + lists.size() * kBinBytes});
    if (fewest == kFewestSmallBins) note_cache_block({lists.front().end - 1, first});
    for (const AddressRange& list : lists) take_out(list);
    return lists.size();
  }

  void note_cache_block(CacheBlock block) {
    const Extent* extent = extents_.at(block.address);
    if (extent && extent->block_size != 0) heap_.cache_blocks.push_back(block);
  }

  void take_out(AddressRange list) {
    std::vector<std::uint64_t> blocks(list.size() / kWordBytes);
    if (blocks.empty() || !memory_.read(list.start, blocks)) return;
    for (const std::uint64_t block : blocks) {
      const Extent* extent = extents_.at(block);
      if (!extent || extent->block_size == 0 || (block - extent->first_block) % extent->block_size != 0) return;
      if (sink_.remove(block, extent->block_size)) heap_.cached_bytes += extent->block_size;
    }
  }

  Memory& memory_;
  BlockSink& sink_;
  const Extents& extents_;
  Heap& heap_;
  std::set<std::uint64_t> seen_;
  RangeSet taken_bins_;
};

}  // namespace
}  // namespace jemalloc

std::optional<Heap> find_jemalloc(Memory& memory, BlockSink& sink, bool is_expected) {
  const jemalloc::Extents extents = jemalloc::find_extents(memory, is_expected);
  if (extents.all.empty()) return std::nullopt;
  Heap heap{.allocator = "jemalloc", .territory = extents.metadata};
  for (const jemalloc::Extent& extent : extents.all) {
    heap.territory.add(extent.range);
    if (extent.block_size == 0) {
      heap.count_free(memory, extent.range);
    } else {
      jemalloc::add_blocks(memory, sink, extent, extents, heap);
    }
  }
  jemalloc::ThreadCaches caches(memory, sink, extents, heap);
  for (const std::uint64_t pointer : extents.outside_pointers) caches.follow_ring(pointer);
  return heap;
}

}  // namespace livebytes
