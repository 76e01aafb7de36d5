// What sets a site apart beyond its user stack: the kernel's frames, or the file that its pages are in.
#pragma once

#include <linux/types.h>

#define LB_MAX_KERNEL_FRAMES 64
#define LB_MAX_NAMES 8
#define LB_NAME_BYTES 64

enum lb_note_kind {
  LB_NOTE_FILE,
  LB_NOTE_KMALLOC,
  LB_NOTE_SLAB,
  LB_NOTE_PAGES,
  LB_NOTE_PERCPU,
  LB_NOTE_VMALLOC,
};

enum lb_path_end {
  LB_PATH_CUT,     // it has more folders, or no name at all
  LB_PATH_ROOTED,  // the names reach the root of their file system
  LB_PATH_NONE,    // its one name is in no folder, as a memfd's
};

struct lb_site_note {
  __u32 kind;
  __u32 count;  // of the frames or the names
  // For a file:
  __u32 stack_site;  // has the stack
  __u32 device;
  __u32 path_end;
  __u32 unused;
  __u64 number;    // a file's inode, or the size of a slab's blocks
  char cache[32];  // a slab's name, where the kernel tells it
  union {
    __u64 frames[LB_MAX_KERNEL_FRAMES];       // innermost first
    char names[LB_MAX_NAMES][LB_NAME_BYTES];  // the file's, then its folders'
  };
};
