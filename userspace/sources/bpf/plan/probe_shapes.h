// Short ways to write what a function does with its arguments, for the tables of functions. Arguments count from 0.
#pragma once

#include "abi/probe.h"

namespace livebytes::shapes {

inline constexpr __u8 kNone = LB_NO_ARGUMENT;

constexpr lb_probe allocates(__u8 size, __u8 count = kNone) {
  return {LB_OP_ALLOCATE, LB_SLOT_HEAP, 0, size, count, kNone};
}
constexpr lb_probe allocates_through(__u8 pointer, __u8 size) {
  return {LB_OP_ALLOCATE, LB_SLOT_HEAP, LB_PROBE_OUT_POINTER, size, kNone, pointer};
}
// A copy of a string, of at most `limit` characters.
constexpr lb_probe duplicates(__u8 string, __u8 limit = kNone) {
  return {LB_OP_ALLOCATE, LB_SLOT_HEAP, 0, limit, kNone, string};
}
constexpr lb_probe reallocates(__u8 pointer, __u8 size, __u8 count = kNone) {
  return {LB_OP_REALLOCATE, LB_SLOT_HEAP, 0, size, count, pointer};
}
constexpr lb_probe resizes(__u8 pointer, __u8 size) { return {LB_OP_RESIZE, LB_SLOT_HEAP, 0, size, kNone, pointer}; }
constexpr lb_probe frees(__u8 pointer) { return {LB_OP_FREE, LB_SLOT_HEAP, 0, kNone, kNone, pointer}; }

constexpr lb_probe with(__u8 flags, lb_probe probe) {
  probe.flags |= flags;
  return probe;
}
constexpr lb_probe leaf(lb_probe probe) { return with(LB_PROBE_LEAF, probe); }
constexpr lb_probe throwing(lb_probe probe) { return with(LB_PROBE_THROWS, probe); }

constexpr lb_probe in(__u8 view, lb_probe probe) {
  probe.view = view;
  return probe;
}

struct Row {
  const char* symbol;
  lb_probe probe;
};

}  // namespace livebytes::shapes
