#include "census/block_lookup.h"

namespace livebytes {

std::optional<BlockLookup::Block> IndexedBlocks::block_at(std::uint64_t address, std::uint64_t requested_size) {
  const std::uint32_t block = address < kAddressLimit ? index_->find(address).block : BlockIndex::kNone;
  if (block == BlockIndex::kNone) return std::nullopt;
  const AddressRange range = index_->range_of(block);
  // Size classes are at most a quarter apart, and a small block has a least size.
  const bool fits = range.size() >= requested_size && range.size() <= requested_size + requested_size / 4 + 32;
  return range.start == address && fits
             ? std::optional(Block{address, range.size(), rows_.row_of(block, range.size()), tag_of(block)})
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
    const std::size_t row = rows_.row_of(block, size);
    if (strides[row] != 0 && lot * strides[row] >> 32 == 0) blocks.push_back({address, size, row});
  });
  return blocks;
}

std::uint8_t IndexedBlocks::tag_of(std::uint32_t block) const {
  return rows_.python && rows_.python->trait_of(block).is_pooled ? rows_.python->trait_of(block).type_tag : 0;
}

KindTrait IndexedBlocks::trait_of(std::size_t row) const {
  return rows_.python && !rows_.python->pools().empty() ? rows_.trait_of(row) : KindTrait();
}

std::optional<BlockLookup::Object> IndexedBlocks::claim_object(std::uint64_t address, std::uint8_t type_tag) {
  const std::uint32_t block = rows_.python ? index_->block_at(address) : BlockIndex::kNone;
  if (block == BlockIndex::kNone || tag_of(block) != type_tag) return std::nullopt;
  is_claimed_.resize(index_->count());
  Object object;
  const auto add = [&](std::uint32_t part) {
    const std::uint64_t bytes = index_->range_of(part).size();
    object.bytes += bytes;
    object.requested_bytes += bytes - rows_.python->trait_of(part).unused_bytes;
    ++object.blocks;
    is_claimed_[part] = true;
  };
  add(block);
  rows_.graph->for_each_sure_target(block, [&](std::uint32_t part) {
    if (rows_.python->trait_of(part).is_pooled && tag_of(part) == 0 && !is_claimed_[part]) add(part);
  });
  return object;
}

std::uint32_t IndexedBlocks::shape_of(const Block& block) {
  // An object's type says more, and it begins with links to any others.
  if (rows_.python && tag_of(index_->find(block.address).block) != 0) return 0;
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
  // As in the probes, an object's is from its type on.
  const std::uint32_t block = rows_.python ? index_->block_at(address) : BlockIndex::kNone;
  if (block != BlockIndex::kNone && tag_of(block) != 0) {
    const std::uint64_t header = std::min(size, rows_.python->trait_of(block).lead_steps * kLinksBytes + kTypeOffset);
    address += header;
    size -= header;
  }
  std::array<std::uint64_t, LB_FINGERPRINT_WORDS> words{};
  if (!memory_.read(address, std::span(words).first(lb_fingerprint_bytes(size) / kWordBytes))) return std::nullopt;
  return lb_fingerprint_of(std::bit_cast<std::array<__u64, LB_FINGERPRINT_WORDS>>(words).data());
}

}  // namespace livebytes
