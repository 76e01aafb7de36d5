// Copies its own code to other memory at the same addresses, as programs do to run from huge pages, and only then says
// that it is ready: copied_code anonymous|memfd|one_page
#include <stdint.h>
#include <sys/mman.h>

#include "workload.h"

extern char __executable_start[], etext[];

static void* volatile kept_in_copy;

SITE static void leak_in_copy(void) {
  kept_in_copy = malloc(4321);  // line: leak_in_copy
}

// The copy takes the original's place in one step, so this code may itself be among it.
static void move_code(uintptr_t start, uintptr_t end, bool to_memfd) {
  const uintptr_t page = getpagesize();
  start = start / page * page;
  const size_t size = (end + page - 1) / page * page - start;
  const int file = to_memfd ? memfd_create("code", 0) : -1;
  require(!to_memfd || ftruncate(file, (off_t)size) == 0);
  void* copy = mmap(NULL, size, PROT_READ | PROT_WRITE, to_memfd ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
  require(copy != MAP_FAILED);
  memcpy(copy, (void*)start, size);
  require(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
  require(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, (void*)start) != MAP_FAILED);
}

int main(int argc, char** argv) {
  require(argc == 2);
  if (strcmp(argv[1], "one_page") == 0) {
    move_code((uintptr_t)leak_in_copy, (uintptr_t)leak_in_copy + 1, false);
  } else {
    move_code((uintptr_t)__executable_start, (uintptr_t)etext, strcmp(argv[1], "memfd") == 0);
  }
  step("ready");
  leak_in_copy();
  step("done");
  return 0;
}
