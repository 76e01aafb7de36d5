// How the probes read one process's CPython, and the code objects that they send.
#pragma once

#include "abi/hash.h"

// Offsets in CPython's structures.
struct lb_python_layout {
  __u16 runtime_finalizing;
  __u16 runtime_interpreters;
  __u16 runtime_gil_holder;  // up to 3.10
  __u16 interpreter_next;
  __u16 interpreter_threads;
  __u16 thread_next;
  __u16 thread_id;
  __u16 thread_status;  // from 3.13
  __u16 thread_frame;   // in 3.11 and 3.12, of the C frame that leads to it
  __u16 cframe_frame;
  __u16 cframe_previous;
  __u16 frame_previous;
  __u16 frame_code;
  __u16 frame_position;
  __u16 frame_entry;  // 3.11's is_entry; later, the owner
  __u16 frame_copy;   // which of the code's copies a free-threaded build runs, or 0
  __u16 code_copies;
  __u16 code_name;
  __u16 code_qualified_name;
  __u16 code_file;
  __u16 code_lines;
  __u16 code_first_line;
  __u16 code_instructions;
  __u16 object_length;
  __u16 text_state;
  __u16 text_data;
  __u16 bytes_data;
};

// The fields of a frame or a code object that are read must lie within this many bytes.
#define LB_PYTHON_OBJECT_BYTES 256
#define LB_PYTHON_SMALL_BYTES 512

struct lb_python {
  __u64 runtime;     // the address of _PyRuntime, or 0; set last
  __u64 code_start;  // the interpreter's machine code
  __u64 code_end;
  __u32 module;
  __u32 process;  // sets its code objects apart from those of other processes
  __u32 arena_bytes;
  __u16 frame_bytes;
  __u16 code_bytes;
  __u16 code_prologue;  // the offset of the length of a function's prologue, or 0
  __u8 minor;
  __u8 freezes;      // its shutdown is taken for the end of the process
  __u8 uses_malloc;  // PYTHONMALLOC=malloc
  struct lb_python_layout layout;
};

#define LB_MAX_PYTHON_FRAMES 256

// Its key in the map of the code objects that userspace has been sent.
static inline __u64 lb_known_code_key(__u64 code, __u32 process) { return mix(code, process * HASH_MULTIPLIER); }

enum lb_code_part { LB_CODE_NAME, LB_CODE_FILE, LB_CODE_LINES };

// A copy of one object that a code object points to. Its bytes follow.
struct lb_code_event {
  __u32 kind;
  __u32 slot;
  __u64 code;
  __u32 part;
  __u32 first_line;
};
