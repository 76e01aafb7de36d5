// All that the rules may know of the process or cgroup that they judge.
#pragma once

#include <functional>

#include "verdicts/course.h"
#include "verdicts/line_names.h"

namespace livebytes {

// Picks the rows that a report leaves out. They still explain growth, but are not named.
using HiddenRows = std::function<bool(const Stack&)>;

struct Subject {
  Owner owner;
  const Process* process;  // null for a cgroup
  Course course;
  std::span<const History::Series* const> series;
  std::span<const Stack* const> rows;  // as they are now, with those that never held anything at a snapshot
  std::span<const Window> windows;
  const HiddenRows& is_hidden;  // may be empty
  FrameNames& names;
  LineNames& line_names;
  bool misses_kernel_frees;

  [[nodiscard]] bool hides(const Stack& row) const { return is_hidden && is_hidden(row); }
  [[nodiscard]] LineNames::Named named(const Stack& row) const { return line_names.of(row, names); }
};

}  // namespace livebytes
