// Built with AddressSanitizer, whose leak check stops the program's threads with ptrace as it exits.
#include "workload.h"

void* kept;

static SITE void keep_one(void) { kept = malloc(12345); }

int main(void) {
  keep_one();
  say("done");
  return 0;
}
