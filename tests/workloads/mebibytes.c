// Leaks a given number of mebibytes from one line, at once or over time.
#include "workload.h"

static SITE void leak_mebibyte(void) { keep(malloc(1 << 20)); }

static SITE void at_once(long count) {
  for (long i = 0; i < count; ++i) leak_mebibyte();
}

static SITE void slowly(long count) {
  for (long i = 0; i < count; ++i) {
    leak_mebibyte();
    usleep(30 * 1000);
  }
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {{"at_once", at_once}, {"slowly", slowly}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
