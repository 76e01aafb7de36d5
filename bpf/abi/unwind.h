// The unwind tables that userspace builds and the walker reads, and the frames that the walker produces.
#pragma once

#include <linux/types.h>

#define LB_MAX_FRAMES 512

// A file's table is a run of 32-bit words: one index word for each 64 KiB page of code and one more, then the rows.
// An index word is the position of the page's first row. A row is (low 16 bits of the address << 16 | rule number).
#define LB_PAGE_SHIFT 16
#define LB_MAX_RULES 65536

// All tables share one run of words, which is stored in chunks so that it can grow.
#define LB_BLOCK_WORDS 1024
#define LB_CHUNK_BLOCKS 1024
#define LB_CHUNK_WORDS (LB_BLOCK_WORDS * LB_CHUNK_BLOCKS)
#define LB_MAX_CHUNKS 256

// How to find the canonical frame address (CFA): the caller's stack pointer.
enum lb_cfa_kind {
  LB_CFA_UNKNOWN,      // no table covers this code
  LB_CFA_SP,           // sp + cfa_offset
  LB_CFA_FP,           // fp + cfa_offset
  LB_CFA_AT_SP,        // *(sp + cfa_offset) + cfa_addend
  LB_CFA_AT_FP,        // *(fp + cfa_offset) + cfa_addend
  LB_CFA_PLT,          // sp + 8, or sp + 16 from byte cfa_addend of a 16-byte x86-64 stub
  LB_CFA_SIGNAL,       // the registers are in the kernel's signal frame
  LB_CFA_FIRST_FRAME,  // the thread starts here
  LB_CFA_UNSUPPORTED,
  LB_CFA_GOROUTINE,  // cfa_offset + the stack pointer that Go's two words at sp + cfa_addend lead back to
};

enum lb_saved_kind {
  LB_SAVED_IN_REGISTER,
  LB_SAVED_AT_CFA,
  LB_SAVED_AT_FP,
  LB_SAVED_LOST,
};

struct lb_rule {
  __s32 cfa_offset;
  __s32 fp_offset;
  __s32 ra_offset;
  __u8 cfa_kind;
  __u8 fp_kind;
  __u8 ra_kind;
  __u8 cfa_addend;
};

// A prefix-trie key; both numbers are big-endian.
struct lb_code_key {
  __u32 prefix_bits;
  __u32 process_slot;
  __u64 address;
};

// A range of one process that holds code of one file.
struct lb_code {
  __u64 bias;  // runtime address less ELF address
  __u32 table_start;
  __u32 first_page;
  __u32 page_count;
  __u32 module;
};

// A frame is (module << 48 | ELF address), or the runtime address where the module is 0.
#define LB_MODULE_SHIFT 48
#define LB_ADDRESS_MASK ((1ULL << LB_MODULE_SHIFT) - 1)
#define LB_MAX_MODULES 0x8000
