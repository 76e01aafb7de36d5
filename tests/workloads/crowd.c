// `crowd PROCESSES STACKS BLOCKS` shares that many stacks and blocks among that many processes, which all fill at once.
#include <sys/wait.h>

#include "workload.h"

enum { kBlockBytes = 24, kDepth = 18 };

// The bits of `path` choose between two calls at each depth.
static SITE void branch(long path, int depth, long blocks) {
  if (depth == kDepth) {
    for (long i = 0; i < blocks; ++i) keep(malloc(kBlockBytes));
  } else if (path >> depth & 1) {
    branch(path, depth + 1, blocks);
    keep(&path);
  } else {
    branch(path, depth + 1, blocks);
    keep(NULL);
  }
}

// Waits until every other end of the pipe is closed.
static void wait_for(const int pipe_ends[2]) {
  char byte = 0;
  close(pipe_ends[1]);
  require(read(pipe_ends[0], &byte, 1) == 0);
}

int main(int argc, char** argv) {
  require(argc == 4);
  const long processes = atol(argv[1]);
  const long stacks = atol(argv[2]);
  const long blocks = atol(argv[3]);
  int begin[2];
  int end[2];
  int times[2];
  require(pipe(begin) == 0 && pipe(end) == 0 && pipe(times) == 0);
  for (long i = 0; i < processes; ++i) {
    if (fork() != 0) continue;
    wait_for(begin);
    const double start = cpu_nanoseconds();
    for (long path = 0; path < stacks / processes; ++path) branch(path, 0, blocks / stacks);
    const double taken = cpu_nanoseconds() - start;
    require(write(times[1], &taken, sizeof(taken)) == sizeof(taken));
    wait_for(end);
    _exit(0);
  }
  step("ready");
  close(begin[1]);
  double total = 0;
  for (long i = 0; i < processes; ++i) {
    double taken = 0;
    require(read(times[0], &taken, sizeof(taken)) == sizeof(taken));
    total += taken;
  }
  say_number("nanoseconds", total / (double)blocks);
  step("done");
  close(end[1]);
  while (wait(NULL) > 0) {
  }
}
