// What the stand-ins for accelerator runtimes share. They hand out addresses with no memory behind them.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "../workload.h"

// The status of the library's next call, which a test sets to make it fail.
int next_status;

static inline int status(void) {
  const int result = next_status;
  next_status = 0;
  return result;
}

// A test sets this back to have an address used again.
uint64_t last_address = 0x700000000000;

static inline int acquire(void* out) {
  last_address += 1 << 24;
  if (next_status == 0) *(uint64_t*)out = last_address;
  return status();
}

static inline int acquire_rows(void* out, size_t* pitch, size_t width) {
  *pitch = (width + 511) / 512 * 512;
  return acquire(out);
}
