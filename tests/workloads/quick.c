// Leaks and exits at once; the build also makes stripped copies of it.
#include "workload.h"

SITE void exported_neighbour(void) { keep(NULL); }

static SITE void hidden_leak(void) {
  keep(malloc(4321));  // line: hidden_leak
}

int main(void) {
  exported_neighbour();
  hidden_leak();
  return 0;
}
