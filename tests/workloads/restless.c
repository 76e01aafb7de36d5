// For the soak: each line of input, "BLOCKS CHILDREN LOADS", has it leak, fork and load a library, and say what it
// keeps.
#include <dlfcn.h>
#include <sys/wait.h>

#include "workload.h"

static SITE size_t counted_leak(size_t size) {
  keep(memset(malloc(size), 1, size));
  void* temporary = calloc(size, 3);
  keep(temporary);
  free(realloc(temporary, size * 5));
  return size;
}

static SITE void run_child(long number) {
  const pid_t child = fork();
  if (child == 0) {
    usleep(number % 2 * 60000);
    keep(memset(malloc(1 << 18), 1, 1 << 18));
    if (number % 3 == 0) execl("/bin/true", "true", NULL);
    _exit(0);
  }
  require(child > 0 && waitpid(child, NULL, 0) == child);
}

static SITE void load_library(void) {
  void* library = dlopen(getenv("PLUGIN"), RTLD_NOW);
  require(library != NULL);
  usleep(10000);
  require(dlclose(library) == 0);
}

int main(void) {
  size_t kept = 0;
  long serial = getpid();
  say("ready");
  for (long numbers[3]; read_numbers(numbers, COUNT(numbers));) {
    for (long i = 0; i < numbers[0]; ++i) kept += counted_leak(16 + ++serial % 2000);
    for (long i = 0; i < numbers[1]; ++i) run_child(++serial);
    for (long i = 0; i < numbers[2]; ++i) load_library();
    say_number("kept", (double)kept);
  }
}
