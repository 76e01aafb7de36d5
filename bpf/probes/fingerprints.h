// Sends the fingerprints of a window's blocks. Userspace would read them too late: once the probes are off, a block can
// be freed and its address used again unseen.
#pragma once

#include "probes/blocks.h"
#include "probes/identity.h"
#include "probes/user_memory.h"

// The program fills a block after it has got it, so each waits for as many calls as the thread has places.
static __always_inline __u64* newest_birth(struct thread* thread) {
  return &thread->births[thread->calls_in_windows & (CALLS_TO_FILL_A_BLOCK - 1)];
}

// It is of the words from `start` on, which leaves out an object's count and links.
__noinline int send_fingerprint(__u32 table, __u64 address, __u64 start) {
  const struct lb_block* block = find_block(table, address);
  if (!block) return 0;
  __u64 words[LB_FINGERPRINT_WORDS] = {};
  __u64 bytes = lb_fingerprint_bytes(address + block->size - start);
  barrier_var(bytes);
  // It fails, and brings nothing in, on a page that the program has not touched.
  if (bytes > sizeof(words) || read_user(words, bytes, start)) return 0;
  struct lb_fingerprint_event event = {LB_EVENT_FINGERPRINT, table, address, block->born_ns, lb_fingerprint_of(words)};
  send_quietly(&event, sizeof(event));
  return 0;
}

// As each call begins.
static __always_inline void age_births(struct thread* thread, const struct lb_process* process) {
  if (!settings.takes_fingerprints || !process->takes_fingerprints || process->window_over) return;
  thread->calls_in_windows++;
  __u64* place = newest_birth(thread);
  const __u64 address = *place;
  *place = 0;
  if (address) send_fingerprint(process->tables[LB_SLOT_HEAP].id, address, address);
}

static __always_inline int is_passed_over(const struct lb_process* process, const struct lb_probe* probe, __u64 size) {
  return settings.takes_fingerprints && probe->view == LB_SLOT_HEAP && !lb_copies_string(probe) &&
         process->sizes_passed_over >> lb_size_class(size) & 1;
}
