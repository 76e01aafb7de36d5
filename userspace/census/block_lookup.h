// Questions about single blocks, which a census can answer only while it has its index.
#pragma once

#include "abi/fingerprint.h"
#include "base/clock.h"
#include "census/block_index.h"

namespace livebytes {

class BlockLookup {
 public:
  struct Block {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::size_t row = 0;  // among the census's
  };

  virtual ~BlockLookup() = default;

  // Later blocks may be missing. It is by the monotonic clock.
  [[nodiscard]] virtual Duration began() const = 0;
  // False if the allocator has no finder, or the census had too little memory. Then only fingerprints can be had.
  [[nodiscard]] virtual bool has_blocks() const = 0;
  // The block in use that a request for this size could have got at this address.
  virtual std::optional<Block> block_at(std::uint64_t address, std::uint64_t requested_size) = 0;
  // `strides` has, for each row, how many of its blocks one is to stand for; or zero for none.
  virtual std::vector<Block> sample(std::span<const std::uint64_t> strides) = 0;
  // Equal for blocks whose first two words now point to blocks of like sizes, or to none.
  virtual std::uint32_t shape_of(const Block& block) = 0;
  // As it is now. Unset if its page is not in memory.
  virtual std::optional<lb_fingerprint> fingerprint(std::uint64_t address, std::uint64_t size) = 0;
};

class IndexedBlocks : public BlockLookup {
 public:
  using RowOf = std::function<std::size_t(std::uint32_t block, std::uint64_t size)>;

  // `index` may be null.
  IndexedBlocks(Memory& memory, Duration began, const BlockIndex* index, RowOf row_of)
      : memory_(memory), began_(began), index_(index), row_of_(std::move(row_of)) {}

  [[nodiscard]] Duration began() const override { return began_; }
  [[nodiscard]] bool has_blocks() const override { return index_ != nullptr; }
  std::optional<Block> block_at(std::uint64_t address, std::uint64_t requested_size) override;
  std::vector<Block> sample(std::span<const std::uint64_t> strides) override;
  std::uint32_t shape_of(const Block& block) override;
  std::optional<lb_fingerprint> fingerprint(std::uint64_t address, std::uint64_t size) override;

 private:
  Memory& memory_;
  Duration began_;
  const BlockIndex* index_;
  RowOf row_of_;
};

}  // namespace livebytes
