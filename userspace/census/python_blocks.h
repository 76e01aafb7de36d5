// What one pass learns of a Python process's blocks as it reads them.
#pragma once

#include "census/block_index.h"
#include "census/python_process.h"
#include "python_heap/block_shape.h"
#include "python_heap/frames.h"

namespace livebytes {

class PythonBlocks {
 public:
  struct Trait {
    std::uint8_t type_tag = 0;  // 0 unless it is an object
    std::uint8_t is_pooled : 1 = 0;
    std::uint8_t is_container : 1 = 0;
    std::uint8_t lead_steps : 2 = 0;    // of 16 bytes, before the object
    std::uint8_t unused_bytes : 4 = 0;  // of a pooled block, as far as that is known
  };
  // A SpareRoom, in few bytes.
  struct SpareWords {
    std::uint32_t block = 0;
    std::uint32_t first = 0;
    std::uint32_t end = 0;
  };
  // A reference from a generator's frame.
  struct Slot {
    std::uint64_t code = 0;
    std::uint64_t value = 0;
    std::uint32_t frame = 0;  // its block
    std::uint32_t number = 0;
  };
  struct Reading {
    const PythonType* type = nullptr;
    BlockShape shape;
  };

  // All must outlive it.
  PythonBlocks(PythonProcess& process, Memory& memory, const BlockIndex& index, const RangeSet& pools)
      : process_(process),
        frames_(process.objects),
        memory_(memory),
        index_(index),
        pools_(pools),
        pool_ranges_(pools.ranges()),
        has_items_(index.count()) {}

  // For each block in turn.
  Reading read(AddressRange block, const ObjectReader::FirstWords& first);

  [[nodiscard]] PythonProcess& process() const { return process_; }
  [[nodiscard]] const RangeSet& pools() const { return pools_; }
  [[nodiscard]] FrameReader& frames() { return frames_; }
  [[nodiscard]] const Trait& trait_of(std::uint32_t block) const { return traits_[block]; }
  // Objects, pooled blocks, and those in which containers and instances have their items.
  [[nodiscard]] bool is_pythons(std::uint32_t block) const {
    return traits_[block].type_tag != 0 || traits_[block].is_pooled || has_items_[block];
  }
  [[nodiscard]] const std::vector<std::uint64_t>& modules() const { return modules_; }
  // The blocks of the tuples in which code objects have their names.
  [[nodiscard]] const std::vector<std::uint32_t>& name_tuples() const { return name_tuples_; }
  [[nodiscard]] const std::vector<std::uint32_t>& deque_ends() const { return deque_ends_; }
  [[nodiscard]] std::vector<SpareWords> take_spare_words() { return std::move(spare_words_); }
  [[nodiscard]] std::vector<Slot> take_slots() { return std::move(slots_); }

 private:
  Words words_of(AddressRange block, std::uint64_t most_bytes);
  void note_object(const PythonType& type, AddressRange block, Words words, BlockShape& shape);
  [[nodiscard]] std::uint32_t block_at(std::uint64_t word) const { return index_.block_at(word); }

  PythonProcess& process_;
  FrameReader frames_;
  Memory& memory_;
  const BlockIndex& index_;
  const RangeSet& pools_;
  const std::vector<AddressRange> pool_ranges_;
  std::size_t next_pool_ = 0;
  std::vector<std::uint64_t> copy_;
  std::vector<Trait> traits_;
  std::vector<bool> has_items_;
  std::vector<std::uint64_t> modules_;
  std::vector<std::uint32_t> name_tuples_;
  std::vector<std::uint32_t> deque_ends_;
  std::vector<SpareWords> spare_words_;
  std::vector<Slot> slots_;
};

}  // namespace livebytes
