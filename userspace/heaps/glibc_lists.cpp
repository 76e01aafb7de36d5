#include "heaps/glibc_lists.h"

#include <algorithm>
#include <bit>

namespace livebytes::glibc {
namespace {

// A thread's cache is a block of counts, then of the heads of its lists.
struct CacheLayout {
  std::uint64_t chunk_size;
  std::size_t bins;
  std::size_t count_bytes;
  bool counts_room;  // and not what is cached

  [[nodiscard]] constexpr std::size_t first_head() const { return bins * count_bytes / kWordBytes; }
  [[nodiscard]] constexpr std::size_t words() const { return first_head() + bins; }
};

// Until 2.29, until 2.41, and since.
constexpr std::array kCacheLayouts{CacheLayout{0x250, 64, 1, false}, CacheLayout{0x290, 64, 2, false},
                                   CacheLayout{0x300, 76, 2, true}};
// Each of these has chunks of one size.
constexpr std::size_t kSmallCacheBins = 64;

constexpr std::uint64_t size_of_bin(std::size_t bin) { return kLeastChunk + bin * kHeaderBytes; }

const CacheLayout* cache_layout_for(std::uint64_t chunk_size) {
  const auto* found = std::ranges::find(kCacheLayouts, chunk_size, &CacheLayout::chunk_size);
  return found == kCacheLayouts.end() ? nullptr : found;
}

// The bins that have a head, or none if the block is no thread cache.
std::vector<std::size_t> filled_bins(const CacheLayout& layout, Words block) {
  // A thread may be between changing a head and its count, and damage may have reached one.
  int odd_bins = 0;
  std::vector<std::size_t> filled;
  for (std::size_t bin = 0; bin < layout.bins && odd_bins <= 2; ++bin) {
    const std::size_t bit = bin * layout.count_bytes * 8;
    const std::uint64_t count = block[bit / 64] >> bit % 64 & ((1U << layout.count_bytes * 8) - 1);
    const std::uint64_t head = block[layout.first_head() + bin];
    const bool agrees =
        layout.counts_room ? head != 0 || count != 0 || bin >= kSmallCacheBins : (head == 0) == (count == 0);
    odd_bins += !agrees || head % kHeaderBytes != 0 || head >= kAddressLimit;
    if (head != 0 && (layout.counts_room || count != 0)) filled.push_back(bin);
  }
  return odd_bins <= 2 ? filled : std::vector<std::size_t>();
}

// A walk in a loop sooner or later has the same block last as halfway. Returns the first that it has met twice.
std::optional<std::uint64_t> start_of_loop(const std::vector<std::uint64_t>& blocks) {
  const std::size_t half = (blocks.size() - 1) / 2;
  const std::size_t lap = blocks.size() - 1 - half;
  if (lap == 0 || blocks[half] != blocks.back()) return std::nullopt;
  return *std::mismatch(blocks.begin(), blocks.end(), blocks.begin() + static_cast<std::ptrdiff_t>(lap), blocks.end(),
                        std::not_equal_to())
              .first;
}

}  // namespace

void FreeLists::consider_as_cache(std::uint64_t chunk, std::uint64_t size, Words block) {
  const CacheLayout* layout = cache_layout_for(size);
  if (layout && (block.size() < layout->words() || !filled_bins(*layout, block).empty()))
    cache_candidates_.push_back({chunk, chunk + size});
}

std::optional<FreeLists::Listed> FreeLists::read_listed(const List& list, std::uint64_t link) {
  const std::uint64_t block = list.is_thread_cache ? link : link + kHeaderBytes;
  if (block % kHeaderBytes != 0 || !memory_.anonymous().contains(block)) return std::nullopt;
  const auto words = memory_.read<3>(block - kWordBytes);
  if (!words) return std::nullopt;
  const Listed listed{block, size_in((*words)[0]), (*words)[1], (*words)[2]};
  const bool fits =
      list.chunk_size == 0 ? listed.size > kLargestCached && listed.size <= (8 << 20) : listed.size == list.chunk_size;
  return fits ? std::optional(listed) : std::nullopt;
}

void FreeLists::take_out(const List& list, const Listed& listed) {
  constexpr std::size_t kMostKeys = 4096;
  if (list.is_thread_cache) {
    // Until 2.33 the key is the cache's own address, and since then one random number. Before 2.29 there is none.
    const bool is_own_address = list.head - listed.key < kLargestCacheChunk;
    const bool is_repeated = known_.are_links_masked && listed.key >= kAddressLimit &&
                             std::exchange(last_key_, listed.key) == listed.key && std::popcount(listed.key) > 12;
    if ((is_own_address || is_repeated) && known_.cache_keys.size() < kMostKeys) known_.cache_keys.insert(listed.key);
  }
  if (!sink_.remove(listed.block, usable_size(listed.size))) return;
  if (list.is_thread_cache) {
    heap_.cached_bytes += listed.size;
  } else {
    heap_.in_use_bytes -= std::min(heap_.in_use_bytes, listed.size);
    heap_.free_bytes += listed.size;
  }
}

std::optional<Damage> FreeLists::follow_once(const List& list) {
  const auto head = memory_.read<1>(list.head);
  if (!head || head->front() == 0) return std::nullopt;
  Damage damage{Damage::Kind::kLink, 0, list.name, usable_size(std::max(list.chunk_size, kLeastChunk)), list.is_locked};
  std::optional<Listed> listed = read_listed(list, head->front());
  std::vector<std::uint64_t> blocks;
  while (listed && --steps_left_ >= 0) {
    damage.address = blocks.emplace_back(listed->block);
    if (const auto twice = start_of_loop(blocks))
      return Damage{Damage::Kind::kLoop, *twice, list.name, listed->size - kWordBytes, list.is_locked};
    const Listed current = *listed;
    const std::uint64_t unmasked = current.link ^ current.block >> 12;
    listed = unmasked == 0 ? std::nullopt : read_listed(list, unmasked);
    known_.are_links_masked |= unmasked == 0 || listed.has_value();
    if (!known_.are_links_masked) listed = read_listed(list, current.link);
    const bool is_last = (known_.are_links_masked ? unmasked : current.link) == 0;
    // One with a bad link may have been handed out since the link to it was read.
    if (listed || is_last) take_out(list, current);
    if (is_last) return std::nullopt;
  }
  return damage;
}

void FreeLists::follow(const List& list) {
  constexpr int kTries = 8;
  std::optional<Damage> damage = follow_once(list);
  for (int tried = 1; damage && tried < kTries; ++tried) {
    const std::uint64_t place = damage->address;
    damage = follow_once(list);
    if (damage && damage->address == place && place != 0) break;
  }
  if (!damage) return;
  heap_.doubtful_sizes.insert(damage->size);
  if (damage->address != 0) heap_.note(*damage);
}

void FreeLists::follow_thread_caches() {
  for (const AddressRange& chunk : cache_candidates_) {
    const CacheLayout& layout = *cache_layout_for(chunk.size());
    std::vector<std::uint64_t> block(layout.words());
    if (!memory_.read(chunk.start + kHeaderBytes, block)) continue;
    std::vector<List> lists;
    std::size_t sound = 0;
    for (const std::size_t bin : filled_bins(layout, block)) {
      lists.push_back({.name = "a thread's cache",
                       .head = chunk.start + kHeaderBytes + (layout.first_head() + bin) * kWordBytes,
                       .chunk_size = bin < kSmallCacheBins ? size_of_bin(bin) : 0,
                       .is_thread_cache = true});
      sound += read_listed(lists.back(), block[layout.first_head() + bin]).has_value();
    }
    // A program's own block could have the shape, but would hardly point to chunks of just these sizes.
    if (2 * sound <= lists.size()) continue;
    for (const List& list : lists) follow(list);
  }
}

void FreeLists::follow_fast_bins(const Arena& arena) {
  for (std::size_t bin = 0; bin < Layout::kFastBinCount; ++bin) {
    follow({.name = "a fast bin",
            .head = arena.address + Layout::kFastBins + bin * kWordBytes,
            .chunk_size = size_of_bin(bin),
            .is_locked = arena.is_locked});
  }
}

void FreeLists::check_bins(const Arena& arena, Layout layout) {
  enum Field : std::uint8_t { kSize = 1, kForward, kBack };
  for (std::size_t bin = 0; bin < Layout::kBinCount; ++bin) {
    // The head poses as a chunk, so that its links lie where a chunk's do.
    const std::uint64_t head = arena.address + layout.bins() + bin * kHeaderBytes - kHeaderBytes;
    std::uint64_t chunk = head;
    for (auto fields = memory_.read<4>(head); fields && (*fields)[kForward] != head && --steps_left_ >= 0;) {
      const std::uint64_t next = (*fields)[kForward];
      const auto next_fields = heap_.territory.contains(next) ? memory_.read<4>(next) : std::nullopt;
      if (next_fields && (*next_fields)[kBack] == chunk) {
        chunk = next;
        fields = next_fields;
        continue;
      }
      // If the next chunk is free, as the end of it tells, it is its link back that is wrong.
      const std::uint64_t size = next_fields ? size_in((*next_fields)[kSize]) : 0;
      const bool is_next_free = size >= kLeastChunk && memory_.read<1>(next + size) == std::array{size};
      if (is_next_free || chunk != head) {
        heap_.note({Damage::Kind::kLink, (is_next_free ? next : chunk) + kHeaderBytes, "a bin",
                    usable_size(is_next_free ? size : size_in((*fields)[kSize])), arena.is_locked});
      }
      break;
    }
  }
}

}  // namespace livebytes::glibc
