// Numbers the blocks in order of address, and finds the one that holds an address with one look at two bitmaps.
// It takes 4% of the addresses that small blocks span, and next to nothing for large ones.
#pragma once

#include <bit>
#include <memory>

#include "heaps/heap.h"

namespace livebytes {

// Programs keep tags in a pointer's top bits.
inline std::uint64_t address_in(std::uint64_t word) { return word % kAddressLimit; }

class BlockIndex : public BlockSink {
 public:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  struct Hit {
    std::uint32_t block = kNone;
    // A pointer to the start, or just past a small header, is seldom there by chance.
    bool is_near_start = false;
    bool is_in_heap = false;  // if no block is here, one may be soon
  };

  explicit BlockIndex(std::uint64_t most_bytes) : most_bytes_(most_bytes) {}

  void add(std::uint64_t address, std::uint64_t size) override;
  bool remove(std::uint64_t address, std::uint64_t size) override;
  void note_heap(AddressRange range);
  // After the last change, and before any of the questions below.
  void number_blocks();

  // Then it lacks blocks.
  [[nodiscard]] bool is_full() const { return bytes_ > most_bytes_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::uint32_t count() const { return count_; }

  // For an address below kAddressLimit.
  [[nodiscard, gnu::always_inline]] Hit find(std::uint64_t address) const {
    const std::uint32_t region = region_numbers_[address / kRegionBytes];
    if (region == 0) return {};
    const Slot slot = (*regions_[region - 1])[address % kRegionBytes / kTileBytes];
    if (slot.tile < kFirstTile)
      return {slot.tile == kWithinBlock ? slot.blocks_before - 1 : kNone, false, slot.tile != kOutside};
    const Cell& cell = (*tiles_[slot.tile - kFirstTile])[address % kTileBytes / kCellBytes];
    const unsigned bit = address % kCellBytes / kWordBytes;
    if ((cell.inside >> bit & 1) == 0) return {kNone, false, true};
    const std::uint64_t starts_so_far = cell.starts << (63 - bit);
    const bool is_near_start = starts_so_far >> (63 - kNearWords) != 0 ||
                               (bit < kNearWords && starts_before(address) >> (64 - kNearWords + bit) != 0);
    return {cell.blocks_before + std::popcount(starts_so_far) - 1, is_near_start, true};
  }

  // The block that any word points into, or kNone.
  [[nodiscard, gnu::always_inline]] std::uint32_t block_at(std::uint64_t word) const {
    return find(address_in(word)).block;
  }

  [[nodiscard]] AddressRange range_of(std::uint32_t block) const;

  // Begins to load what `find` will need. GCC drops a call that only prefetches, unless it is inlined.
  [[gnu::always_inline]] void prefetch(std::uint64_t address) const {
    const std::uint32_t region = region_numbers_[address / kRegionBytes];
    const std::uint32_t tile =
        region == 0 ? kOutside : (*regions_[region - 1])[address % kRegionBytes / kTileBytes].tile;
    if (tile < kFirstTile) return;
    // A cell can lie across two lines of the cache.
    const Cell& cell = (*tiles_[tile - kFirstTile])[address % kTileBytes / kCellBytes];
    __builtin_prefetch(&cell.starts);
    __builtin_prefetch(&cell.blocks_before);
  }

  // Gives `visit` each one's number, address and size, in order.
  void for_each_block(auto&& visit) const {
    std::uint32_t number = 0;
    std::uint64_t start = 0;
    bool is_open = false;
    for_each_cell([&](std::uint64_t address, std::uint64_t starts, std::uint64_t inside) {
      for (std::uint64_t edges = starts | (~inside & (inside << 1 | is_open)); edges != 0; edges &= edges - 1) {
        const int bit = std::countr_zero(edges);
        const std::uint64_t here = address + bit * kWordBytes;
        if (is_open) visit(number++, start, here - start);
        is_open = (starts >> bit & 1) != 0;
        start = here;
      }
    });
  }

 private:
  static constexpr std::uint64_t kCellBytes = 64 * kWordBytes, kTileBytes = 64 << 10, kRegionBytes = 1 << 30;
  static constexpr unsigned kNearWords = 4;
  // What a slot can have in place of a tile's number.
  static constexpr std::uint32_t kOutside = 0, kNoBlocks = 1, kWithinBlock = 2, kFirstTile = 3;

  // A bit for each word.
  struct __attribute__((packed, aligned(4))) Cell {
    std::uint64_t starts = 0;
    std::uint64_t inside = 0;
    std::uint32_t blocks_before = 0;
  };
  struct Slot {
    std::uint32_t tile = kOutside;
    std::uint32_t blocks_before = 0;
  };
  using Tile = std::array<Cell, kTileBytes / kCellBytes>;
  using Region = std::array<Slot, kRegionBytes / kTileBytes>;

  // Those of the cell before the one with this address.
  [[nodiscard]] std::uint64_t starts_before(std::uint64_t address) const;
  // Both make what is missing.
  Slot& slot_at(std::uint64_t address);
  Cell& cell_at(std::uint64_t address);
  std::uint32_t add_tile(Cell each);
  void paint(AddressRange range, bool inside);

  void for_each_slot(auto&& visit) const {
    for (const auto& [start, region] : regions_by_address_) {
      for (std::size_t slot = 0; slot < region->size(); ++slot) visit(start + slot * kTileBytes, (*region)[slot]);
    }
  }
  // A slot with no tile counts as one cell. An empty one follows the last of each stretch of regions.
  void for_each_cell(auto&& visit) const {
    for_each_slot([&](std::uint64_t address, const Slot& slot) {
      if (slot.tile < kFirstTile) {
        visit(address, 0, slot.tile == kWithinBlock ? UINT64_MAX : 0);
      } else {
        const Tile& tile = *tiles_[slot.tile - kFirstTile];
        for (std::size_t cell = 0; cell < tile.size(); ++cell)
          visit(address + cell * kCellBytes, tile[cell].starts, tile[cell].inside);
      }
      const std::uint64_t next = address + kTileBytes;
      if (next % kRegionBytes == 0 && !regions_by_address_.contains(next)) visit(next, 0, 0);
    });
  }

  const std::uint64_t most_bytes_;
  std::vector<std::uint32_t> region_numbers_ = std::vector<std::uint32_t>(kAddressLimit / kRegionBytes);
  std::vector<std::unique_ptr<Region>> regions_;
  std::map<std::uint64_t, Region*> regions_by_address_;
  std::vector<std::vector<Tile>> slabs_;
  std::vector<Tile*> tiles_;
  // Finders list blocks in runs of rising addresses.
  Tile* last_tile_ = nullptr;
  std::uint64_t last_tile_start_ = kAddressLimit;
  std::uint64_t bytes_ = 0;
  std::uint32_t count_ = 0;
};

}  // namespace livebytes
