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

  // An arena points into a ring of descriptors, which lie in its threads' own storage. Each has two links, and then
  // points to the bins; before 5.3, to the small and to the large ones.
  void follow_ring(std::uint64_t descriptor) {
    constexpr std::size_t kMostDescriptors = 1 << 17;
    while (seen_.size() < kMostDescriptors && seen_.insert(descriptor).second) {
      const auto words = memory_.read<4>(descriptor);
      if (!words || !is_beside((*words)[2], descriptor) || !take_out_bins((*words)[2])) return;
      if (is_beside((*words)[3], descriptor)) take_out_bins((*words)[3]);
      descriptor = (*words)[0];
    }
  }

 private:
  static bool is_beside(std::uint64_t bins, std::uint64_t descriptor) {
    constexpr std::uint64_t kNear = 16 << 10;
    return bins - descriptor + kNear < 2 * kNear;
  }

  bool take_out_bins(std::uint64_t first) {
    constexpr std::uint64_t kMostBins = 80, kBinBytes = 3 * kWordBytes;
    std::uint64_t count = 0;
    for (; count < kMostBins && seen_bins_.insert(first + count * kBinBytes).second; ++count) {
      const auto bin = memory_.read<3>(first + count * kBinBytes);
      const auto list = bin ? list_of_bin(*bin, extents_) : std::nullopt;
      if (!list) break;
      if (count == 0) note_cache_block(list->end - 1);
      take_out(*list);
    }
    return count != 0;
  }

  void note_cache_block(std::uint64_t address) {
    const Extent* extent = extents_.at(address);
    if (extent && extent->block_size != 0) heap_.cache_blocks.push_back(address);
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
  std::set<std::uint64_t> seen_, seen_bins_;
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
