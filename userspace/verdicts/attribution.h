// Finds whose a process's growth is, once a total is known to grow.
#pragma once

#include "verdicts/first_touch.h"
#include "verdicts/heap_growth.h"
#include "verdicts/lines.h"

namespace livebytes {

// A line is named only if it has gained so much.
inline constexpr double kLeastGain = 256 << 10;

// A line of which no more than this can be turnover is taken to have none.
inline constexpr double kSlightTurnover = 0.2;

// A total that grows.
struct Growth {
  Level level;
  Trend trend;
};

struct Culprit {
  const Line* line;
  std::size_t first;  // the sample from which it has been seen to grow
  double per_second;
  Basis basis;
  std::optional<double> share;         // of the total's growth
  std::optional<LastingLine> lasting;  // where windows are the evidence, they tell the line within the function
};

struct InferredCulprit {
  InferredLine line;
  double share;
};

// Why some of the growth has no owner.
enum class Obstacle : std::uint8_t {
  kNoTable,        // no view that could show it is on, or its allocator has no probes
  kWindows,        // the allocators are probed only now and then
  kSmallObjects,   // CPython's
  kRuntime,        // a heap with a collector
  kTurnover,       // a table that began late is still filling
  kSpread,         // no line has a fair share
  kBetweenBlocks,  // in the heap, but in no live block
  kOutsideBlocks,
  kUnlabelled,  // in blocks that the censuses know, but whose line they do not
};

struct Attribution {
  std::vector<Culprit> culprits;
  std::vector<InferredCulprit> inferred;
  double unexplained = 1;  // a share of the growth
  Obstacle obstacle = Obstacle::kNoTable;
  std::string_view runtime;       // for kRuntime
  const Stack* blocks = nullptr;  // for kUnlabelled

  [[nodiscard]] bool names_a_line() const { return !culprits.empty() || !inferred.empty(); }
};

// `lines` are those that changed during the growth.
Attribution attribute(const Subject& subject, std::span<const Line> lines, const Growth& growth);

}  // namespace livebytes
