// A native library that Python scripts call through ctypes.
#include <pthread.h>

#include "workload.h"

// Says on `started` that it runs, and allocates once `resume` is written to.
SITE void keep_when_resumed(int started, int resume, size_t bytes) {
  char byte = 0;
  require(write(started, &byte, 1) == 1 && read(resume, &byte, 1) == 1);
  keep(malloc(bytes));
  require(write(started, &byte, 1) == 1);
}

SITE static void* keep_in_native_thread(void* bytes) { return malloc(*(size_t*)bytes); }

SITE void wait_for_native_thread(size_t bytes) {
  pthread_t thread = 0;
  require(pthread_create(&thread, NULL, keep_in_native_thread, &bytes) == 0 && pthread_join(thread, NULL) == 0);
}
