#include "census/block_lookup.h"

namespace livebytes {

std::optional<BlockLookup::Block> IndexedBlocks::block_at(std::uint64_t address, std::uint64_t requested_size) {
  const std::uint32_t block = address < kAddressLimit ? index_->find(address).block : BlockIndex::kNone;
  if (block == BlockIndex::kNone) return std::nullopt;
  const AddressRange range = index_->range_of(block);
  // Size classes are at most a quarter apart, and a small block has a least size.
  const bool fits = range.size() >= requested_size && range.size() <= requested_size + requested_size / 4 + 32;
  return range.start == address && fits ? std::optional(Block{address, range.size(), row_of_(block, range.size())})
                                        : std::nullopt;
}

std::vector<BlockLookup::Block> IndexedBlocks::sample(std::span<const std::uint64_t> strides) {
  // Finding a block's row takes longer than all else here, so most are passed over before that.
  std::uint64_t least = UINT64_MAX;
  for (const std::uint64_t stride : strides) least = std::min(least, stride == 0 ? least : stride);
  std::vector<Block> blocks;
  if (least == UINT64_MAX) return blocks;
  index_->for_each_block([&](std::uint32_t block, std::uint64_t address, std::uint64_t size) {
    const std::uint64_t lot = mix(mix(began_.count(), block), 0) >> 32;
    if (lot * least >> 32 != 0) return;
    const std::size_t row = row_of_(block, size);
    if (strides[row] != 0 && lot * strides[row] >> 32 == 0) blocks.push_back({address, size, row});
  });
  return blocks;
}

std::uint32_t IndexedBlocks::shape_of(const Block& block) {
  std::array<std::uint64_t, 2> words{};
  memory_.read(block.address, std::span(words).first(std::min<std::uint64_t>(words.size(), block.size / kWordBytes)));
  std::uint32_t shape = 0;
  for (const std::uint64_t word : words) {
    const BlockIndex::Hit hit = word < kAddressLimit ? index_->find(word) : BlockIndex::Hit();
    // In steps of four times, as the strings of one field differ in length.
    shape = shape << 8 | (hit.is_near_start ? std::bit_width(index_->range_of(hit.block).size()) / 2 : 0);
  }
  return shape;
}

std::optional<lb_fingerprint> IndexedBlocks::fingerprint(std::uint64_t address, std::uint64_t size) {
  std::array<std::uint64_t, LB_FINGERPRINT_WORDS> words{};
  if (!memory_.read(address, std::span(words).first(lb_fingerprint_bytes(size) / kWordBytes))) return std::nullopt;
  return lb_fingerprint_of(std::bit_cast<std::array<__u64, LB_FINGERPRINT_WORDS>>(words).data());
}

}  // namespace livebytes
