// The functions worth probing, as rows of data: a new allocator is a few more rows.
#pragma once

#include <string>
#include <vector>

#include "abi/probe.h"
#include "base/error.h"

namespace livebytes {

// What a row asks of a binary, beyond its symbols.
enum class Condition : std::uint8_t {
  kNone,
  kReplacesMalloc,   // it holds an allocator other than glibc's
  kInlinesJemalloc,  // jemalloc's own functions are passed by
};

struct ProbedFunction {
  std::string symbol;   // a final * stands for any ending
  lb_probe probe{};     // its `function` is filled in with the row's position
  std::string marker;   // the row applies only to a binary that also defines this symbol
  std::string library;  // and only to one whose file name starts with this
  Condition condition = Condition::kNone;
  // The row also applies under whatever prefix a build has given this allocator.
  lb_family prefixed_in = LB_FAMILY_UNKNOWN;
};

// Other allocators copy most of glibc's names, malloc_info among them, but not this one.
inline constexpr const char* kGlibcMarker = "__libc_mallopt";

// Where aliases match several rows, the earliest decides.
std::vector<ProbedFunction> known_functions();
// Those of them that are no malloc.
std::vector<ProbedFunction> runtime_functions();
// A function whose calls are counted as steps.
ProbedFunction step_function(const std::string& symbol);

// Whether a probe only marks a moment, and has nothing to do with memory.
inline bool marks_a_moment(const lb_probe& probe) {
  return probe.operation == LB_OP_STEP || probe.operation == LB_OP_END;
}

// Reads "[LIBRARY:]FUNCTION(ARGUMENT,...)", where each argument is size, count, ptr, out or _.
Result<ProbedFunction> parse_pool_function(std::string_view text);

}  // namespace livebytes
