// Programs that misuse the heap, or die.
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

#include "workload.h"

// Hides from the compiler where a pointer came from.
static SITE char* laundered(void* pointer) { return pointer; }
static SITE char* make_block(size_t size) { return laundered(malloc(size)); }
static SITE void first_free(void* block) { free(block); }
static SITE void bad_free(void* block) { free(block); }
// glibc masks a free block's link with its page number, and aborts unless the link is then aligned. This one always
// is, so following it faults.
static SITE void write_to(char* place) { *(volatile long*)place = 0x4141414141410 | ((long)place >> 12 & 15); }

static SITE void double_free(long number UNUSED) {
  char* block = make_block(100);
  first_free(block);
  bad_free(block);
}

static SITE void interior_free(long number UNUSED) { bad_free(make_block(1000) + 48); }
static SITE void aborts(long number UNUSED) { abort(); }
static SITE void too_much(long number UNUSED) { require(make_block(1UL << 60) == NULL); }

static SITE void too_much_then_exec(long number) {
  too_much(number);
  execlp("true", "true", NULL);
}

// The bits of `path` choose between two calls at each depth, so that each path has stacks of its own.
static SITE void use_briefly(long path, int depth) {
  if (depth == 0) {
    free(laundered(malloc(2000)));
  } else if (path & 1) {
    use_briefly(path >> 1, depth - 1);
    keep(&path);
  } else {
    use_briefly(path >> 1, depth - 1);
    keep(NULL);
  }
}

static SITE void late_double_free(long number UNUSED) {
  char* block = make_block(100);
  first_free(block);
  for (long path = 1; path <= 1200; ++path) {
    use_briefly(path, 11);
    if (path % 200 == 0) step("churned");
  }
  bad_free(block);
}

static SITE void unmapped(long number UNUSED) {
  char* block = make_block(4 << 20);
  first_free(block);
  write_to(block + 64);
}

static sigjmp_buf recovery;
static void recover(int number) { siglongjmp(recovery, number); }

static SITE void survives(long number UNUSED) {
  signal(SIGSEGV, recover);
  if (sigsetjmp(recovery, 1) == 0) write_to(laundered((void*)8));
}

static void count_frames(int number UNUSED) {
  void* frames[64];
  say_number("frames", backtrace(frames, COUNT(frames)));
}

// Overwrites the size of the heap's top, at which the next malloc aborts.
static SITE void own_backtrace(long number UNUSED) {
  // The first one loads the unwinder.
  count_frames(0);
  sigaction(SIGABRT, &(struct sigaction){.sa_handler = count_frames}, NULL);
  memset(make_block(100008) + 100008, 0xff, 8);
  make_block(100008);
}

static SITE void leaks_for_ever(long number UNUSED) {
  for (;; usleep(2000)) memset(make_block(1 << 18), 1, 1 << 18);
}

static SITE void serve_request(void) {
  char* first = make_block(200);
  char* second = make_block(200);
  free(first);
  free(second);
}

static SITE void* worker(void* is_faulty) {
  for (int request = 0; request < 50; ++request) {
    serve_request();
    if (!is_faulty || request != 25) continue;
    char* session = make_block(200);
    first_free(session);
    write_to(session);
  }
  return NULL;
}

static SITE void server(long faulty) {
  pthread_t threads[30];
  for (size_t i = 0; i < COUNT(threads); ++i)
    require(pthread_create(&threads[i], NULL, worker, faulty && i == 17 ? threads : NULL) == 0);
  for (size_t i = 0; i < COUNT(threads); ++i) pthread_join(threads[i], NULL);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {{"double_free", double_free},
                                              {"interior_free", interior_free},
                                              {"aborts", aborts},
                                              {"too_much", too_much},
                                              {"too_much_then_exec", too_much_then_exec},
                                              {"late_double_free", late_double_free},
                                              {"unmapped", unmapped},
                                              {"survives", survives},
                                              {"own_backtrace", own_backtrace},
                                              {"leaks_for_ever", leaks_for_ever},
                                              {"server", server}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
