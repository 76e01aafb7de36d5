// What a probe means: eight bytes that travel with it as its attach cookie.
#pragma once

#include "abi/slots.h"

enum lb_operation {
  LB_OP_NONE,
  LB_OP_ALLOCATE,
  LB_OP_REALLOCATE,
  LB_OP_RESIZE,  // in place; it returns the size that the block has now
  LB_OP_FREE,
  // PyTorch tells of a block, and the count argument is its device. With no size argument, all of it is in a struct.
  LB_OP_REPORT,
  LB_OP_STEP,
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
  // The exits of a function that may not have a return probe:
  LB_OP_RETURN,        // a `ret`
  LB_OP_RETURN_SOON,   // the last branch before one; the pointer argument is the saved register that has the result
  LB_OP_RETURN_FIRST,  // a jump to a function that returns its first argument, as memset does
  LB_OP_ESCAPE,        // a jump to code whose own exits are unknown
};

enum lb_probe_flag {
  // The function returns 0 for success and stores the block through its pointer argument.
  LB_PROBE_OUT_POINTER = 1 << 0,
  // The function calls no other probed one, so a call that is not sampled needs no return probe.
  LB_PROBE_LEAF = 1 << 1,
  // The kernel must single-step the probed instruction, which costs a second trap.
  LB_PROBE_STEPPED = 1 << 2,
  // The function may throw or switch stacks, which a return probe would turn into a crash. Its exits are probed.
  LB_PROBE_EXITS = 1 << 3,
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

static inline int lb_has_result(const struct lb_probe* probe) {
  return probe->operation < LB_OP_FREE || (probe->operation >= LB_OP_ACQUIRE && probe->operation <= LB_OP_CALL);
}

static inline int lb_is_exit(const struct lb_probe* probe) { return probe->operation >= LB_OP_RETURN; }

// Stands in for the cookie on kernels that have none.
struct lb_probe_key {
  __u64 address;
  __u64 process_slot;
};
