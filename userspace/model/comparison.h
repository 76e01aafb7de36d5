// Live bytes set side by side: of groups of stacks, of ranks, and of two moments.
#pragma once

#include "base/numbers.h"
#include "model/snapshot.h"

namespace livebytes {

struct Group {
  View view = View::kHeap;
  std::string title;  // printable
  std::uint64_t live_bytes = 0;
  std::uint64_t live_count = 0;
  std::uint64_t stacks = 0;
  bool estimated = false;
  bool is_past = false;  // it is one process or rank, as that ended
};

// A rank that holds far more than the others do.
struct OddRank {
  int rank = 0;
  View view = View::kHeap;
  std::uint64_t live_bytes = 0;
  std::uint64_t usual_bytes = 0;  // the median of the others
  std::string line;               // where it differs most
  std::uint64_t line_excess = 0;
};

// The stacks of both moments that have the same names.
struct StackChange {
  Stack stack;  // with the figures of the later moment
  std::uint64_t bytes_before = 0;
  std::uint64_t count_before = 0;

  [[nodiscard]] std::int64_t bytes() const { return static_cast<std::int64_t>(stack.live_bytes - bytes_before); }
  [[nodiscard]] std::uint64_t magnitude() const { return magnitude_of(bytes()); }
};

struct Difference {
  std::vector<StackChange> changes;       // the largest, up or down, first; includes those of nothing
  Snapshot snapshot;                      // the later moment as one process, with a history of the two
  std::string before_title, after_title;  // printable: "run.db at 30.0s"
};

}  // namespace livebytes
