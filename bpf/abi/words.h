// What a stack holds after its native frames: Python frames, and the labels of its row.
#pragma once

#include <linux/types.h>

// Words of a stack with the top bit set are no native frames. The next two bits tell what they are.
#define LB_WORD_SHIFT 61
enum lb_word_kind {
  LB_WORD_PYTHON = 4,  // a code object's id << LB_POSITION_BITS | the position in it
  LB_WORD_HOST,        // the Python frames since the last such word run in the native frame of this index
  LB_WORD_DEVICE,      // the memory is on this device: its type << 8 | its index
  LB_WORD_MARK,
};

enum lb_mark {
  LB_MARK_ARENA,   // in place of a stack, for pymalloc's arenas
  LB_MARK_COPY,    // the pages were copied on write
  LB_MARK_FILLER,  // in place of a stack, for the untouched pages that a collapse into a huge page adds
};

#define LB_WORD_VALUE_MASK ((1ULL << LB_WORD_SHIFT) - 1)
#define LB_POSITION_BITS 21

static inline __u64 lb_word(enum lb_word_kind kind, __u64 value) {
  return (__u64)kind << LB_WORD_SHIFT | (value & LB_WORD_VALUE_MASK);
}
