#include "heaps/glibc.h"

#include <fmt/core.h>

#include "base/units.h"
#include "heaps/glibc_chunks.h"

namespace livebytes {
namespace glibc {
namespace {

struct MappedChunk {
  std::uint64_t block = 0;
  AddressRange mapping;
};

// Its header has its distance from the mapping's start, and the size of the rest. From 2.43 that size is 16 less, and
// the lowest bit of the distance tells of huge pages.
std::optional<MappedChunk> mapped_chunk_with(Words header, std::uint64_t start, std::uint64_t gap,
                                             std::uint64_t limit) {
  const std::uint64_t size = size_in(header[1]);
  if ((header[0] & ~std::uint64_t{1}) != gap || (header[1] & 7) != kIsMapped || size < kLeastChunk ||
      size > limit - start - gap || -(gap + size) % kPageBytes > kHeaderBytes)
    return std::nullopt;
  return MappedChunk{start + gap + kHeaderBytes, {start, round_up(start + gap + size, kPageBytes)}};
}

std::optional<MappedChunk> mapped_chunk_at(Memory& memory, std::uint64_t start, std::uint64_t limit) {
  constexpr std::uint64_t kLargestAlignment = 1 << 30;
  const Words first = memory.words_from(start);
  if (first.empty() || first[0] > 1 || (first[1] & 7) != kIsMapped || -size_in(first[1]) % kPageBytes > kHeaderBytes)
    return std::nullopt;
  const std::optional<MappedChunk> whole = mapped_chunk_with(first, start, 0, limit);
  // memalign writes a second header before the aligned block, and only that one is kept up to date.
  for (std::uint64_t alignment = 2 * kHeaderBytes; alignment < std::min(size_in(first[1]), kLargestAlignment);
       alignment *= 2) {
    const std::uint64_t gap = round_up(start + kHeaderBytes + kLeastChunk, alignment) - kHeaderBytes - start;
    if (gap + kLeastChunk > limit - start) break;
    const Words near = memory.in_window(start + gap);
    const auto far = near.empty() ? memory.read<2>(start + gap) : std::nullopt;
    if (near.empty() && !far) continue;
    if (const auto aligned = mapped_chunk_with(far ? Words(*far) : near, start, gap, limit)) return aligned;
  }
  return whole;
}

// Calls `take` at the start of each page in memory that no allocator has claimed. It returns where to go on.
void search_pages(Memory& memory, const RangeSet& claimed, const Heap& heap, auto&& take) {
  RangeSet unclaimed = memory.anonymous();
  unclaimed.remove(claimed);
  unclaimed.remove(heap.territory);
  for (const AddressRange& range : unclaimed.ranges()) {
    const std::uint64_t end = round_down(range.end, kPageBytes);
    for (std::uint64_t page = round_up(range.start, kPageBytes); (page = memory.next_in_memory({page, end})) < end;)
      page = take(page, end).value_or(page + kPageBytes);
  }
}

// They are on no list, and the kernel joins mappings that touch. Returns their bytes. A Java object can look like a
// header, so none is believed to be larger than `own_sum`, which is glibc's for all of them.
std::uint64_t find_mapped_chunks(Memory& memory, BlockSink& sink, const RangeSet& claimed, std::uint64_t own_sum,
                                 Heap& heap) {
  std::uint64_t bytes = 0;
  search_pages(memory, claimed, heap, [&](std::uint64_t page, std::uint64_t limit) -> std::optional<std::uint64_t> {
    const auto chunk = mapped_chunk_at(memory, page, limit);
    if (!chunk || chunk->mapping.size() > own_sum) return std::nullopt;
    sink.add(chunk->block, chunk->mapping.end - chunk->block);
    heap.territory.add(chunk->mapping);
    bytes += chunk->mapping.size();
    return chunk->mapping.end;
  });
  return bytes;
}

void walk_arenas(Memory& memory, ChunkWalker& walker, const State& state, const RangeSet& claimed, Heap& heap) {
  RangeSet unwalked = memory.anonymous();
  for (const Arena& arena : state.arenas) {
    for (const AddressRange& run : arena.runs) {
      // Part of it may be newer than the list of mappings.
      const std::vector<AddressRange> parts = unwalked.take(run);
      if (!parts.empty() && parts.front().start == run.start && !heap.territory.contains(run.start))
        walker.walk(arena, {run.start, round_down(parts.front().end, kHeaderBytes)});
    }
    if (arena.runs.empty() && arena.system_bytes != 0)
      heap.skipped_bytes += std::min(arena.system_bytes, kAddressLimit);
  }
  const Arena& main = state.arenas.front();
  if (!main.is_scattered) return;
  search_pages(memory, claimed, heap, [&](std::uint64_t page, std::uint64_t limit) -> std::optional<std::uint64_t> {
    const auto run = walker.run_at(main, page, limit);
    if (run) walker.walk(main, *run);
    return run ? std::optional(run->end) : std::nullopt;
  });
}

}  // namespace
}  // namespace glibc

std::optional<Heap> GlibcFinder::find(Memory& memory, BlockSink& sink, const RangeSet& claimed, bool stands_still) {
  const std::vector<glibc::State> states = glibc::find_states(memory);
  if (states.empty()) return std::nullopt;
  Heap heap{.allocator = "glibc", .state_address = states.front().arenas.front().address};
  std::optional<std::uint64_t> own_sum = 0;
  for (const glibc::State& state : states) {
    glibc::FreeLists lists(memory, sink, heap, known_);
    glibc::ChunkWalker walker(memory, sink, heap, lists, state.layout);
    heap.territory.add(state.records);
    glibc::walk_arenas(memory, walker, state, claimed, heap);
    lists.follow_thread_caches();
    for (const glibc::Arena& arena : state.arenas) {
      if (state.layout.has_fast_bins()) lists.follow_fast_bins(arena);
      if (stands_still) lists.check_bins(arena, state.layout);
    }
    own_sum = own_sum && state.mapped_bytes ? std::optional(*own_sum + *state.mapped_bytes) : std::nullopt;
  }
  const std::uint64_t mapped =
      own_sum == 0 ? 0 : glibc::find_mapped_chunks(memory, sink, claimed, own_sum.value_or(kAddressLimit), heap);
  heap.in_use_bytes += mapped;
  // In a running process, some come and go meanwhile.
  const std::uint64_t leeway = stands_still ? 0 : std::max<std::uint64_t>(heap.in_use_bytes / 10, 64 << 20);
  if (own_sum && std::max(mapped, *own_sum) - std::min(mapped, *own_sum) > leeway) {
    heap.warnings.push_back({fmt::format("glibc counts {} of blocks that are mappings of their own, but {} were found",
                                         format_bytes(*own_sum), format_bytes(mapped)),
                             "such a block's header may be damaged or swapped out, or it may have just come or gone"});
  }
  return heap;
}

bool has_masked_link(std::uint64_t block, std::uint64_t first_word, const RangeSet& territory) {
  if (first_word % glibc::kHeaderBytes == 0 && territory.contains(first_word)) return false;
  const std::uint64_t link = first_word ^ block >> 12;
  return link == 0 || (link % glibc::kHeaderBytes == 0 && territory.contains(link));
}

}  // namespace livebytes
