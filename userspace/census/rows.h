// Sums blocks by path and size into the rows of the objects view.
#pragma once

#include "census/kinds.h"
#include "model/snapshot.h"

namespace livebytes {

class ObjectRows {
 public:
  explicit ObjectRows(Paths& paths) : paths_(paths) {}

  void add(PathId path, std::uint64_t size);
  // Returns false if there is no such block.
  bool remove(PathId path, std::uint64_t size);

  // Small rows lose their paths and then their holders, so that there are a few thousand at most.
  std::vector<Stack> take();
  // After that: the position among them of the row with such a block.
  [[nodiscard]] std::size_t row_of(PathId path, std::uint64_t size) const;
  // Blocks that are too large for a pool count as native.
  [[nodiscard]] KindTrait trait_of(std::size_t row) const { return traits_.at(row); }

 private:
  struct Sum {
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
    std::size_t row = 0;
  };
  struct Recent {
    std::uint64_t key = 0;
    Sum* sum = nullptr;
  };

  Sum& sum_for(PathId path, std::uint64_t size);
  void fold_small_rows(std::size_t kept, PathId (Paths::*fold)(PathId));

  Paths& paths_;
  std::unordered_map<std::uint64_t, Sum> sums_;                          // by path and class of size
  std::vector<std::unordered_map<std::uint64_t, std::uint64_t>> folds_;  // the keys that each has changed
  std::vector<KindTrait> traits_;
  // Spares most blocks the division that a look into `sums_` takes.
  std::array<Recent, 256> recent_{};
};

// Counts blocks by kind and size as a finder lists them, and so needs no memory for each.
class TotalsSink : public BlockSink {
 public:
  // `memory` must be another than the finder's, whose window this would move.
  TotalsSink(Memory& memory, Kinds& kinds, Paths& paths, ObjectRows& rows)
      : memory_(memory), kinds_(kinds), paths_(paths), rows_(rows), root_(paths.root(RootClass::kUnknown, "")) {}

  void add(std::uint64_t address, std::uint64_t size) override { rows_.add(path_of(address, size), size); }
  bool remove(std::uint64_t address, std::uint64_t size) override { return rows_.remove(path_of(address, size), size); }

 private:
  PathId path_of(std::uint64_t address, std::uint64_t size);

  Memory& memory_;
  Kinds& kinds_;
  Paths& paths_;
  ObjectRows& rows_;
  const PathId root_;
};

}  // namespace livebytes
