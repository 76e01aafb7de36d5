// Questions about single blocks, which a census can answer only while it has its index.
#pragma once

#include "abi/fingerprint.h"
#include "base/clock.h"
#include "census/graph.h"

namespace livebytes {

class BlockLookup {
 public:
  struct Block {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::size_t row = 0;        // among the census's
    std::uint8_t type_tag = 0;  // 0 unless it is a Python object in a pool
  };
  // With the pooled blocks that only it points to.
  struct Object {
    std::uint64_t bytes = 0, requested_bytes = 0;
    int blocks = 0;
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
  // Rows of large blocks count as native.
  [[nodiscard]] virtual KindTrait trait_of(std::size_t /*row*/) const { return {}; }
  // The live object of that type in the pooled block at this address. A part that several share counts for the first.
  virtual std::optional<Object> claim_object(std::uint64_t /*address*/, std::uint8_t /*type_tag*/) {
    return std::nullopt;
  }
  // As it is now. Unset if its page is not in memory.
  virtual std::optional<lb_fingerprint> fingerprint(std::uint64_t address, std::uint64_t size) = 0;
};

class IndexedBlocks : public BlockLookup {
 public:
  using RowOf = std::function<std::size_t(std::uint32_t block, std::uint64_t size)>;

  struct Rows {
    const Graph* graph = nullptr;          // null if the census had too little memory
    const PythonBlocks* python = nullptr;  // may be null too
    bool has_every_block = false;
    RowOf row_of;
    std::function<KindTrait(std::size_t row)> trait_of;
  };

  IndexedBlocks(Memory& memory, Duration began, Rows rows)
      : memory_(memory), began_(began), rows_(std::move(rows)), index_(rows_.graph ? &rows_.graph->index() : nullptr) {}

  [[nodiscard]] Duration began() const override { return began_; }
  [[nodiscard]] bool has_blocks() const override { return index_ != nullptr && rows_.has_every_block; }
  [[nodiscard]] KindTrait trait_of(std::size_t row) const override;
  std::optional<Object> claim_object(std::uint64_t address, std::uint8_t type_tag) override;
  std::optional<Block> block_at(std::uint64_t address, std::uint64_t requested_size) override;
  std::vector<Block> sample(std::span<const std::uint64_t> strides) override;
  std::uint32_t shape_of(const Block& block) override;
  std::optional<lb_fingerprint> fingerprint(std::uint64_t address, std::uint64_t size) override;

 private:
  [[nodiscard]] std::uint8_t tag_of(std::uint32_t block) const;

  Memory& memory_;
  Duration began_;
  Rows rows_;
  const BlockIndex* index_;
  std::vector<bool> is_claimed_;
};

}  // namespace livebytes
