// Narrows a snapshot to the processes, views and stacks that were asked for.
#pragma once

#include <string_view>

#include "base/error.h"
#include "model/history.h"

namespace livebytes {

// An empty list lets everything pass. A pattern matches part of a frame's function, "file:line" or module; `*` in it
// stands for any text, and `^` and `$` for the start and the end.
struct Filter {
  std::vector<int> pids;
  std::vector<View> views;
  std::vector<std::string> matches;
  std::vector<std::string> suppressions;
};

// A pattern a line, with or without the "leak:" of LeakSanitizer's files.
Result<std::vector<std::string>> parse_suppressions(std::string_view bytes);

// Leaves only these processes, or everything if there are none.
void keep_pids(const std::vector<int>& pids, Snapshot& snapshot);

// Leaves only what passes, with the verdicts that hold of it. The RSS accounts are those of whole processes.
void apply_filter(const Filter& filter, Snapshot& snapshot);

}  // namespace livebytes
