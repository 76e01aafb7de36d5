// Sums stacks by the line of code that is to blame for them.
#pragma once

#include "model/names.h"
#include "model/snapshot.h"

namespace livebytes {

// A stack, with what it has gained.
struct ChangedStack {
  const Stack* stack = nullptr;
  std::int64_t change = 0;
  bool is_gone = false;  // with its process, so it adds only its change
};

struct LineCaller {
  std::string text;  // printable: "< handle < main"
  std::uint64_t live_bytes = 0;
  std::uint64_t weight = 0;  // with the size of its change
};

// The stacks of one line that have the same labels, in processes of the same name.
struct CodeLine {
  std::string title;                // printable: "remember (cache.cpp:12)", "train.py:8 → clone"
  std::vector<LineCaller> callers;  // the heaviest first; only one, if that has three quarters
  const Stack* leading = nullptr;
  std::set<Owner> owners;
  Amount live;
  std::int64_t change = 0;
  double bytes_per_second = 0;  // over the last censuses
  bool estimated = false;
  std::optional<double> verdict_rate;  // bytes a second, if a verdict names it
};

// For stacks of one view. Those that a verdict names come first, fastest first, and then the largest.
std::vector<CodeLine> sum_by_line(const Snapshot& snapshot, std::span<const ChangedStack> stacks, FrameNames& names);

}  // namespace livebytes
