// A pass reads a holder and its block at different moments. If the block's address was reused in between, the pass sees
// a pointer that never was. So a step to a new kind of block counts only once a fresh look has shown its like.
#pragma once

#include "census/block_index.h"
#include "census/kinds.h"

namespace livebytes {

// Where a pointer was seen. With neither set, it has only just been read.
struct Origin {
  std::uint32_t block = BlockIndex::kNone;
  std::uint64_t place = 0;  // of the word itself
};

class StepChecker {
 public:
  struct Step {
    std::uint32_t block = 0;
    PathId holder = 0;
  };
  // What the pass has made of a step's block.
  struct Seen {
    KindId kind = 0;
    std::uint64_t pointers = 0;
    std::uint32_t holders = 0;  // blocks so far on the path of its holder
  };

  StepChecker(Memory& memory, const BlockIndex& index, Kinds& kinds, Paths& paths)
      : memory_(memory), index_(index), kinds_(kinds), paths_(paths), is_put_off_(index.count()) {}

  [[nodiscard]] bool trusts(PathId path) const { return path < records_.size() && records_[path].score >= kTrusted; }
  // For a step to a path that is not trusted. One that fails is put off.
  bool check(Step step, PathId path, Seen seen, Origin origin);

  // Those that were put off, and whose like have since mostly passed. Their paths are trusted from now on.
  std::vector<Step> take_vindicated();
  [[nodiscard]] bool is_put_off(std::uint32_t block) const { return is_put_off_[block]; }

 private:
  // A path's score is how many more of its steps have passed than failed.
  static constexpr int kTrusted = 3, kHopeless = -16;

  struct Record {
    int score = 0;
    std::uint32_t hopeless_steps = 0;  // from large holders
  };
  struct Waiting {
    Step step;
    PathId path = 0;
  };

  Record& record_of(PathId path);
  [[nodiscard]] bool is_large(Origin origin) const;
  bool is_usual_for_strings(PathId path, std::uint32_t strings);
  bool holds_now(Step step, Seen seen, Origin origin);
  bool block_holds_now(AddressRange holder, AddressRange block, Seen seen);
  bool is_like(std::uint64_t word, AddressRange block, Seen seen);

  Memory& memory_;
  const BlockIndex& index_;
  Kinds& kinds_;
  Paths& paths_;
  std::vector<Record> records_;
  std::unordered_map<PathId, std::uint64_t> steps_from_strings_;
  std::vector<bool> is_put_off_;
  std::vector<Waiting> waiting_;
  std::uint64_t pages_left_ = 8192;  // for searching large holders
};

}  // namespace livebytes
