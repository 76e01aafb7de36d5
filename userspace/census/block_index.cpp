#include "census/block_index.h"

#include <algorithm>

#include "census/huge_pages.h"

namespace livebytes {
namespace {

// One bit is left for those who keep a mark beside a number.
constexpr std::uint64_t kMostBlocks = 1U << 31;
constexpr std::size_t kSlabBytes = 16 << 20;

}  // namespace

BlockIndex::Slot& BlockIndex::slot_at(std::uint64_t address) {
  std::uint32_t& number = region_numbers_[address / kRegionBytes];
  if (number == 0) {
    regions_by_address_[round_down(address, kRegionBytes)] = regions_.emplace_back(std::make_unique<Region>()).get();
    number = regions_.size();
    bytes_ += sizeof(Region);
  }
  return (*regions_[number - 1])[address % kRegionBytes / kTileBytes];
}

std::uint64_t BlockIndex::starts_before(std::uint64_t address) const {
  address = address_in(address - kCellBytes);
  const std::uint32_t region = region_numbers_[address / kRegionBytes];
  const std::uint32_t tile = region == 0 ? kOutside : (*regions_[region - 1])[address % kRegionBytes / kTileBytes].tile;
  return tile < kFirstTile ? 0 : (*tiles_[tile - kFirstTile])[address % kTileBytes / kCellBytes].starts;
}

std::uint32_t BlockIndex::add_tile(Cell each) {
  if (slabs_.empty() || slabs_.back().size() == slabs_.back().capacity())
    reserve_in_huge_pages(slabs_.emplace_back(), kSlabBytes / sizeof(Tile));
  tiles_.emplace_back(&slabs_.back().emplace_back())->fill(each);
  bytes_ += sizeof(Tile);
  return tiles_.size() - 1 + kFirstTile;
}

inline BlockIndex::Cell& BlockIndex::cell_at(std::uint64_t address) {
  if (round_down(address, kTileBytes) != last_tile_start_) {
    Slot& slot = slot_at(address);
    if (slot.tile < kFirstTile) slot.tile = add_tile({.inside = slot.tile == kWithinBlock ? UINT64_MAX : 0});
    last_tile_ = tiles_[slot.tile - kFirstTile];
    last_tile_start_ = round_down(address, kTileBytes);
  }
  return (*last_tile_)[address % kTileBytes / kCellBytes];
}

void BlockIndex::paint(AddressRange range, bool inside) {
  while (range.start < range.end && !is_full()) {
    if (range.start % kTileBytes == 0 && range.size() >= kTileBytes && slot_at(range.start).tile < kFirstTile) {
      slot_at(range.start).tile = inside ? kWithinBlock : kNoBlocks;
      range.start += kTileBytes;
      continue;
    }
    const std::uint64_t end = std::min(range.end, round_down(range.start, kCellBytes) + kCellBytes);
    const std::uint64_t bits = UINT64_MAX >> (64 - (end - range.start) / kWordBytes)
                                                 << range.start % kCellBytes / kWordBytes;
    Cell& cell = cell_at(range.start);
    cell.inside = inside ? cell.inside | bits : cell.inside & ~bits;
    cell.starts &= ~bits;
    range.start = end;
  }
}

void BlockIndex::add(std::uint64_t address, std::uint64_t size) {
  if (is_full() || address % kWordBytes != 0 || address >= kAddressLimit || size >= kAddressLimit - address) return;
  paint({address, address + round_up(std::max<std::uint64_t>(size, 1), kWordBytes)}, true);
  cell_at(address).starts |= std::uint64_t{1} << address % kCellBytes / kWordBytes;
}

bool BlockIndex::remove(std::uint64_t address, std::uint64_t size) {
  if (is_full() || address >= kAddressLimit || size >= kAddressLimit - address) return false;
  // Before the blocks are numbered, a hit tells only whether there is a tile with a start near.
  if (!find(address).is_near_start || (cell_at(address).starts >> address % kCellBytes / kWordBytes & 1) == 0)
    return false;
  paint({address, address + round_up(size, kWordBytes)}, false);
  return true;
}

void BlockIndex::note_heap(AddressRange range) {
  const std::uint64_t end = std::min(range.end, kAddressLimit);
  for (std::uint64_t tile = round_down(range.start, kTileBytes); tile < end && !is_full(); tile += kTileBytes) {
    if (Slot& slot = slot_at(tile); slot.tile == kOutside) slot.tile = kNoBlocks;
  }
}

void BlockIndex::number_blocks() {
  std::uint64_t count = 0;
  for_each_slot([&](std::uint64_t /*address*/, Slot& slot) {
    slot.blocks_before = count;
    if (slot.tile < kFirstTile) return;
    for (Cell& cell : *tiles_[slot.tile - kFirstTile]) {
      cell.blocks_before = count;
      count += std::popcount(cell.starts);
    }
  });
  if (count >= kMostBlocks) bytes_ = UINT64_MAX;
  count_ = count;
}

AddressRange BlockIndex::range_of(std::uint32_t block) const {
  const auto last_not_after = [&](const auto& parts) {
    return std::ranges::partition_point(parts, [&](const auto& part) { return part.blocks_before <= block; }) -
           parts.begin() - 1;
  };
  auto region = regions_by_address_.rbegin();
  while (region->second->front().blocks_before > block) ++region;
  const auto slot = last_not_after(*region->second);
  const Tile& tile = *tiles_[region->second->at(slot).tile - kFirstTile];
  const auto cell = last_not_after(tile);
  std::uint64_t starts = tile.at(cell).starts;
  for (std::uint32_t earlier = tile.at(cell).blocks_before; earlier < block; ++earlier) starts &= starts - 1;
  const std::uint64_t start =
      region->first + slot * kTileBytes + cell * kCellBytes + std::countr_zero(starts) * kWordBytes;

  const auto is_inside = [&](std::uint64_t address) { return address < kAddressLimit && find(address).block == block; };
  std::uint64_t step = kWordBytes;
  while (is_inside(start + step)) step *= 2;
  std::uint64_t last = start;
  for (; step >= kWordBytes; step /= 2) last += is_inside(last + step) ? step : 0;
  return {start, last + kWordBytes};
}

}  // namespace livebytes
