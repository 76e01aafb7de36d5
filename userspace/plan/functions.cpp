#include "plan/functions.h"

namespace livebytes {
namespace {

constexpr __u8 kNone = LB_NO_ARGUMENT;

constexpr lb_probe allocates(__u8 size, __u8 count = kNone) {
  return {LB_OP_ALLOCATE, LB_VIEW_HEAP, 0, size, count, kNone};
}
constexpr lb_probe allocates_through(__u8 pointer, __u8 size) {
  return {LB_OP_ALLOCATE, LB_VIEW_HEAP, LB_PROBE_OUT_POINTER, size, kNone, pointer};
}
constexpr lb_probe reallocates(__u8 pointer, __u8 size, __u8 count = kNone) {
  return {LB_OP_REALLOCATE, LB_VIEW_HEAP, 0, size, count, pointer};
}
constexpr lb_probe frees(__u8 pointer) { return {LB_OP_FREE, LB_VIEW_HEAP, 0, kNone, kNone, pointer}; }
constexpr lb_probe leaf(lb_probe probe) {
  probe.flags |= LB_PROBE_LEAF;
  return probe;
}

}  // namespace

std::vector<ProbedFunction> known_functions() {
  return {
      {"__libc_malloc", leaf(allocates(0))},
      {"__libc_calloc", leaf(allocates(1, 0))},
      {"malloc", allocates(0)},
      {"calloc", allocates(1, 0)},
      {"realloc", reallocates(0, 1)},
      {"reallocarray", reallocates(0, 2, 1)},
      {"posix_memalign", allocates_through(0, 2)},
      {"aligned_alloc", allocates(1)},
      {"memalign", allocates(1)},
      {"valloc", allocates(0)},
      {"pvalloc", allocates(0)},
      {"free", frees(0)},
      {"free_sized", frees(0)},
      {"free_aligned_sized", frees(0)},
  };
}

}  // namespace livebytes
