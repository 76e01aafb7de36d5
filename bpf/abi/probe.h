// What a probed function does with its arguments.
#pragma once

#include "abi/slots.h"

enum lb_operation {
  LB_OP_NONE,
  LB_OP_ALLOCATE,  // with a pointer argument that is no out pointer, a copy of that string; the size limits it
  LB_OP_REALLOCATE,
  LB_OP_RESIZE,  // in place; it returns the size that the block has now
  LB_OP_FREE,
  // PyTorch tells of a block, and the count argument is its device. With no size argument, all of it is in a struct.
  LB_OP_REPORT,
  LB_OP_STEP,
  LB_OP_END,    // the program begins to exit; or, in the python view, its interpreter to shut down
  LB_OP_BIRTH,  // no call: CPython has just made the object in the first argument
  // Calls of a device runtime, which return a status:
  LB_OP_ACQUIRE,
  LB_OP_ACQUIRE_BOUND,   // memory that may end with its context or device
  LB_OP_ACQUIRE_VOLUME,  // the same, with the arguments of hipMalloc3D
  LB_OP_REGISTER,        // pins memory that the program has already
  LB_OP_UNREGISTER,
  LB_OP_RELEASE,
  LB_OP_CREATE,  // memory behind a handle, with its properties as the third argument
  LB_OP_DESTROY,
  LB_OP_MAP,
  LB_OP_UNMAP,
  LB_OP_SET_DEVICE,
  LB_OP_RESET_DEVICE,    // the pointer argument is the device; with none, it is the thread's own
  LB_OP_RETAIN_CONTEXT,  // hands out the primary context of the device in its second argument
  LB_OP_CREATE_CONTEXT,
  LB_OP_SET_CONTEXT,
  LB_OP_PUSH_CONTEXT,
  LB_OP_POP_CONTEXT,
  LB_OP_DESTROY_CONTEXT,
  LB_OP_CALL,  // only its status matters
};

enum lb_probe_flag {
  // The function returns 0 for success and stores the block through its pointer argument.
  LB_PROBE_OUT_POINTER = 1 << 0,
  // The function calls no other probed one, so a call that is not sampled can be forgotten at once.
  LB_PROBE_LEAF = 1 << 1,
  // Its exits cannot all be found, so it has a return probe.
  LB_PROBE_RETURN_PROBED = 1 << 2,
  // The function may throw, even once it has its block.
  LB_PROBE_THROWS = 1 << 3,
  // The size argument points to where the call stores the bytes of each row.
  LB_PROBE_PITCHED = 1 << 4,
  // Its properties are laid out as Ascend's are.
  LB_PROBE_ASCEND = 1 << 5,
  // Its third argument holds the device and the kind of memory, as halMemAlloc's does.
  LB_PROBE_ASCEND_FLAGS = 1 << 6,
  // It frees either kind of runtime memory, and not just that of its view.
  LB_PROBE_EITHER_VIEW = 1 << 7,
};

#define LB_MAX_ARGUMENTS 6
#define LB_NO_ARGUMENT 7

struct lb_probe {
  __u8 operation;
  __u8 view;  // an lb_view_slot
  __u8 flags;
  __u8 size_argument;
  __u8 count_argument;
  __u8 pointer_argument;
  __u16 function;  // its row in the table of functions, and above that its family
};

#define LB_FAMILY_SHIFT 13
// Allocators that cannot take each other's blocks. One that is not known may well pass them on.
enum lb_family { LB_FAMILY_UNKNOWN, LB_FAMILY_GLIBC, LB_FAMILY_JEMALLOC, LB_FAMILY_TCMALLOC, LB_FAMILY_MIMALLOC };

static inline __u32 lb_row_of(const struct lb_probe* probe) { return probe->function & ((1 << LB_FAMILY_SHIFT) - 1); }

static inline __u32 lb_family_of(__u32 function) { return function >> LB_FAMILY_SHIFT; }

static inline int lb_has_result(const struct lb_probe* probe) {
  return probe->operation < LB_OP_FREE || (probe->operation >= LB_OP_ACQUIRE && probe->operation <= LB_OP_CALL);
}

static inline int lb_copies_string(const struct lb_probe* probe) {
  return probe->operation == LB_OP_ALLOCATE && probe->pointer_argument != LB_NO_ARGUMENT &&
         !(probe->flags & LB_PROBE_OUT_POINTER);
}
