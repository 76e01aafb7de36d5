// What the censuses say of a process's growth: the blocks that it is in, and the lines that are inferred to make them.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

struct InferredLine {
  std::string name;
  const Stack* row = nullptr;  // that grows most
  bool hidden = false;
  double per_second = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t observed_blocks = 0;
};

struct GrowingBlocks {
  const Stack* row = nullptr;  // of the objects view: the one that grows most under its holder
  double per_second = 0;       // of all that are under it
};

class HeapGrowth {
 public:
  explicit HeapGrowth(const Subject& subject);

  // Of all the blocks that grow steadily, in bytes a second.
  [[nodiscard]] double per_second() const { return per_second_; }
  // Fastest first.
  [[nodiscard]] const std::vector<InferredLine>& lines() const { return lines_; }
  // The holder that has most of the growth which these lines do not account for.
  [[nodiscard]] GrowingBlocks holder_beside(const std::set<std::string>& named_lines) const;

 private:
  const Subject& subject_;
  std::vector<const Stack*> objects_, inferred_;
  std::vector<InferredLine> lines_;
  double per_second_ = 0;
};

}  // namespace livebytes
