// The records that the kernel sends to userspace. Pids and tids are those of the tracer's pid namespace.
#pragma once

#include "abi/fingerprint.h"
#include "abi/notes.h"
#include "abi/python.h"
#include "abi/tables.h"
#include "abi/unwind.h"
#include "abi/words.h"

#define LB_EVENT_BUFFER_BYTES (8 << 20)

enum lb_event_kind {
  LB_EVENT_SITE,
  LB_EVENT_FORK,
  LB_EVENT_EXEC,
  LB_EVENT_EXIT,
  LB_EVENT_ANCHOR_EXIT,
  LB_EVENT_CODE_MAPPED,
  LB_EVENT_OVER_BUDGET,
  LB_EVENT_OBJECTS_SEEN,  // its window on Python's objects has had its calls
  LB_EVENT_COARSENED,     // its blocks are sampled from now on, as their table is filling
  LB_EVENT_SHUTDOWN,      // its interpreter has begun to free everything
  LB_EVENT_CANDIDATE,     // a process that is not traced has changed, so a selector may now match it
  LB_EVENT_MAPPING,
  LB_EVENT_CODE,
  LB_EVENT_HANDLE,
  LB_EVENT_FINDING,
  LB_EVENT_FINGERPRINT,
  LB_EVENT_CALL,
};

#define LB_MAX_WORDS (LB_MAX_FRAMES + LB_MAX_PYTHON_FRAMES + 1)

struct lb_stack {
  __u32 depth;
  __u32 complete;
  __u64 frames[LB_MAX_WORDS];  // only `depth` are sent
};

// A stack seen for the first time.
struct lb_site_event {
  __u32 kind;
  __u32 table;
  __u32 site;
  __u32 slot;
  __u64 hash;
  struct lb_stack stack;
  struct lb_site_note room_for_note;  // a note, if there is one, is sent straight after the last frame
};

// A block was added to its table, or taken out of it.
struct lb_call_event {
  __u32 kind;
  __u32 site;
  __u32 tid;
  __u32 freed;
  __u64 time_ns;
  __u64 address;
  __u64 size;
};

struct lb_process_event {
  __u32 kind;
  __u32 pid;
  __u32 tid;
  __u32 slot;
  __u64 time_ns;
  __u64 cpu_ns;         // exec and exit: the CPU time of the process, as of its last clock tick
  __u32 parent_pid;     // fork
  __u32 shares_memory;  // fork: the child borrows its parent's address space until it execs
  __u32 wait_status;    // exit
  __u32 hold_signal;    // code mapped: the signal sent to stop the thread, or 0
  char comm[16];
};

struct lb_fingerprint_event {
  __u32 kind;
  __u32 table;
  __u64 address;
  __u64 born_ns;
  struct lb_fingerprint fingerprint;
};

#define LB_NO_SITE 0xffffffff

// A system call took away one range of addresses, or made one, or both. Either may be empty.
struct lb_mapping_event {
  __u32 kind;
  __u32 table;
  __u32 site;   // of the new range, or LB_NO_SITE if it does not count
  __u32 moved;  // the new range counts only if the one at `old_start` did
  __u64 entered_ns;
  __u64 returned_ns;
  __u64 old_start;
  __u64 old_length;
  __u64 start;
  __u64 length;
};

// For a device whose runtime does not number device types as PyTorch does.
#define LB_DEVICE_UNTYPED 0xff

// A runtime call whose effect userspace works out: one on a handle, on a context, or on memory that a reset may free.
struct lb_handle_event {
  __u32 kind;
  __u32 slot;
  __u32 operation;
  __u32 site;
  __u64 time_ns;
  __u64 handle;
  __u64 address;
  __u64 size;
  __u32 tid;
  __u16 function;
  __s16 device;  // negative if it is not known
};

enum lb_finding_kind {
  LB_FINDING_RUNTIME_ERROR,
  LB_FINDING_FAILED_ALLOCATION,
  LB_FINDING_FATAL_SIGNAL,
  LB_FINDING_OOM_KILL,
  LB_FINDING_DOUBLE_FREE,
  LB_FINDING_INVALID_FREE,
  LB_FINDING_MISMATCHED_FREE,
  LB_FINDING_WRITE_AFTER_FREE,
  LB_FINDING_KINDS,
};

#define LB_RECENT_CALLS 8

struct lb_recent_call {
  __u64 time_ns;
  __s32 status;
  __u32 function;
};

struct lb_sender {
  __u32 known;  // 0 for the kernel
  __u32 pid;
  __u32 uid;
  char comm[16];
};

struct lb_finding_event {
  __u32 kind;
  __u32 slot;
  __u32 finding;
  __u32 function;
  __s64 code;  // a runtime's status, a signal, or the function that allocated the block
  __u64 address;
  __u32 has_address;  // for a signal
  struct lb_sender sender;
  __u64 size;
  struct lb_moment at;
  struct lb_moment allocated;
  struct lb_moment freed;
  struct lb_recent_call recent[LB_RECENT_CALLS];  // in no order
};
