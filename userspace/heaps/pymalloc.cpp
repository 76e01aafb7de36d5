#include "heaps/pymalloc.h"

#include <algorithm>
#include <bitset>

#include "abi/pools.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostBlocksInPool = LB_LARGE_POOL_BYTES / LB_POOL_STEP;

struct Pool {
  AddressRange range;
  std::uint64_t block_bytes = 0;
  std::uint64_t carved = 0;  // the blocks that have ever been handed out, and the next
  std::uint64_t in_use = 0;
  std::uint64_t first_free = 0;

  [[nodiscard]] std::uint64_t block(std::uint64_t number) const {
    return range.start + LB_POOL_HEADER_BYTES + number * block_bytes;
  }
};

std::optional<Pool> pool_with(Words header, std::uint64_t start) {
  if (header.size_bytes() < LB_POOL_HEADER_BYTES) return std::nullopt;
  const auto sizes = std::bit_cast<lb_pool_sizes>(std::array{header[4], header[5]});
  const std::uint64_t each = lb_pool_block_bytes(&sizes);
  const std::uint64_t bytes = sizes.last_offset + each;
  if (each == 0 || (bytes != LB_SMALL_POOL_BYTES && bytes != LB_LARGE_POOL_BYTES) || start % bytes != 0 ||
      sizes.next_offset <= LB_POOL_HEADER_BYTES || sizes.next_offset > bytes ||
      (sizes.next_offset - LB_POOL_HEADER_BYTES) % each != 0)
    return std::nullopt;
  const Pool pool{{start, start + bytes},
                  each,
                  (sizes.next_offset - LB_POOL_HEADER_BYTES) / each,
                  static_cast<std::uint32_t>(header[0]),
                  header[1]};
  return pool.in_use <= pool.carved ? std::optional(pool) : std::nullopt;
}

std::bitset<kMostBlocksInPool> free_blocks_of(const Pool& pool, Words words) {
  std::bitset<kMostBlocksInPool> is_free;
  for (std::uint64_t link = pool.first_free; link >= pool.block(0) && link < pool.block(pool.carved);) {
    const std::uint64_t number = (link - pool.block(0)) / pool.block_bytes;
    if (link != pool.block(number) || is_free[number]) break;
    is_free[number] = true;
    link = words[(link - pool.range.start) / kWordBytes];
  }
  return is_free;
}

class PoolReader {
 public:
  PoolReader(Memory& memory, BlockSink& sink, Heap& heap) : memory_(memory), sink_(sink), heap_(heap) {}

  void read(Pool pool) {
    std::bitset<kMostBlocksInPool> is_free;
    // The list is torn if it changed as it was read.
    for (int tries = 0; tries < kMostTries && pool.first_free != 0; ++tries) {
      if (tries != 0) memory_.forget_window();
      const Words words = words_of(pool.range);
      const std::optional<Pool> now = pool_with(words, pool.range.start);
      if (now && now->range == pool.range) pool = *now;
      is_free = free_blocks_of(pool, words);
      if (is_free.count() + pool.in_use == pool.carved) break;
    }
    const std::uint64_t used = pool.in_use == 0 ? 0 : (pool.carved - is_free.count()) * pool.block_bytes;
    for (std::uint64_t number = 0; used != 0 && number < pool.carved; ++number) {
      if (!is_free[number]) sink_.add(pool.block(number), pool.block_bytes);
    }
    const std::uint64_t resident = memory_.bytes_in_memory(pool.range);
    heap_.in_use_bytes += used;
    heap_.free_bytes += resident - std::min(resident, used);
    heap_.territory.add(pool.range);
  }

 private:
  static constexpr int kMostTries = 3;

  Words words_of(AddressRange range) {
    copy_.assign(range.size() / kWordBytes, 0);
    memory_.for_each_stretch(range, [&](std::uint64_t at, Words words) {
      std::ranges::copy(words, &copy_[(at - range.start) / kWordBytes]);
    });
    return copy_;
  }

  Memory& memory_;
  BlockSink& sink_;
  Heap& heap_;
  std::vector<std::uint64_t> copy_;
};

}  // namespace

Heap find_pymalloc(Memory& memory, BlockSink& sink, const RangeSet& claimed) {
  Heap heap{.allocator = "pymalloc"};
  PoolReader reader(memory, sink, heap);
  RangeSet unclaimed = memory.anonymous();
  unclaimed.remove(claimed);
  for (const AddressRange& range : unclaimed.ranges()) {
    for (std::uint64_t page = round_up(range.start, kPageBytes);
         (page = memory.next_in_memory({page, range.end})) < range.end;) {
      const std::optional<Pool> pool = pool_with(memory.words_from(page), page);
      const bool fits = pool && pool->range.end <= range.end;
      if (fits) reader.read(*pool);
      page = fits ? pool->range.end : page + kPageBytes;
    }
  }
  return heap;
}

}  // namespace livebytes
