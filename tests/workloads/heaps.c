// Heaps whose contents are known, for the census. It is C, so that it builds against every glibc.
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

#define MIB (1 << 20)

extern int mallctl(const char*, void*, size_t*, void*, size_t) __attribute__((weak));

struct Node {
  struct Node* next;
  struct Node* previous;
  char* name;
};

void* kept_blocks[4000];
struct Node* kept_list;
void* kept_large[4];

static long counted_bytes, counted_blocks;

// Every byte is set, so that nothing stale in it can look like a pointer.
__attribute__((always_inline)) static inline void* counted(void* block) {
  memset(block, 0, malloc_usable_size(block));
  counted_bytes += (long)malloc_usable_size(block);
  ++counted_blocks;
  return block;
}

static void say_counted(const char* bytes, const char* blocks) {
  say_number(bytes, (double)counted_bytes);
  say_number(blocks, (double)counted_blocks);
  counted_bytes = counted_blocks = 0;
}

static void say_in_use(void) {
  size_t bytes = 0, size = sizeof bytes;
  if (mallctl) {
    uint64_t epoch = 1;
    mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    mallctl("stats.allocated", &bytes, &size, NULL, 0);
  } else {
#if __GLIBC_PREREQ(2, 33) && !defined(OLDEST_GLIBC)
    const struct mallinfo2 info = mallinfo2();
#else
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    const struct mallinfo info = mallinfo();
#endif
    bytes = (size_t)info.uordblks + (size_t)info.hblkhd;
  }
  say_number("in_use", (double)bytes);
}

// So that no copy of a lost pointer stays below the caller.
SITE static void wipe_stack(void) {
  char area[32 << 10];
  memset(area, 0, sizeof area);
  keep(area);
}

static void* aligned(size_t alignment, size_t size) {
  void* block = NULL;
  require(posix_memalign(&block, alignment, size) == 0);
  return block;
}

static size_t small_size(long number) { return 8 + (size_t)(number * 37 % 1500); }

// Fills the thread's cache, the fast bins and the others.
SITE static void free_some(long count) {
  static size_t kept;
  void** blocks = calloc((size_t)count, sizeof(void*));
  for (long i = 0; i < count; ++i) blocks[i] = calloc(1, i % 2 ? 24 + (size_t)i % 100 : small_size(i));
  for (long i = 0; i < count; ++i) {
    if (i % 50 == 0) kept_blocks[kept++] = blocks[i];
    if (i % 50 != 0) free(blocks[i]);
  }
  memset(blocks, 0, (size_t)count * sizeof(void*));
  free(blocks);
}

SITE static void keep_some(long count) {
  for (long i = 0; i < count; ++i) {
    struct Node* node = counted(malloc(sizeof *node));
    node->next = kept_list;
    node->name = counted(malloc(small_size(i)));
    kept_list = node;
  }
}

SITE static void lose_singly(long count) {
  for (long i = 0; i < count; ++i) keep(counted(malloc(small_size(i))));  // line: lose_singly
}

SITE static void lose_a_ring(long count) {
  struct Node* first = counted(malloc(sizeof *first));
  struct Node* last = first;
  for (long i = 1; i < count; ++i) {
    last->next = counted(malloc(sizeof *last));
    last->next->previous = last;
    last = last->next;
    last->name = counted(malloc(200));
  }
  last->next = first;
}

SITE static void lose_large(void) {
  keep(counted(malloc(3 * MIB)));
  keep(counted(aligned(64, MIB)));
}

static void* keep_on_a_thread(void* count) {
  keep_some((long)count);
  free_some((long)count);
  say("worked");
  pause();
  return NULL;
}

// Keeps `count` of some blocks, and loses as many unless that is negative.
static void planted(long count) {
  keep_some(labs(count));
  const size_t alignments[] = {16, 64, 4096, 2 * MIB};
  for (size_t i = 0; i < COUNT(alignments); ++i) kept_large[i] = counted(aligned(alignments[i], 2 * MIB));
  pthread_t thread;
  require(pthread_create(&thread, NULL, keep_on_a_thread, (void*)labs(count)) == 0);
  step("started");
  say_counted("kept_bytes", "kept_blocks");
  if (count > 0) {
    lose_singly(count);
    lose_a_ring(count / 4);
    lose_large();
  }
  say_counted("lost_bytes", "lost_blocks");
  free_some(labs(count) / 2);
  wipe_stack();
  say_in_use();
}

static void one_block(UNUSED long number) {
  lose_singly(1);
  wipe_stack();
}

static __thread void* in_local_storage;
char* into_the_middle;
uintptr_t with_a_tag;
void** in_a_mapping;

static void* hold_on_a_stack(UNUSED void* nothing) {
  void* volatile block = calloc(1, MIB);
  say("worked");
  pause();
  return block;
}

// Waits for a line, with the only pointer in a register.
SITE static void wait_holding(uintptr_t inverted) {
  char byte = 0;
#if defined(__x86_64__)
  long result = SYS_read;
  __asm__ volatile("mov %[block], %%r12; not %%r12; syscall"
                   : "+a"(result)
                   : "D"(0L), "S"(&byte), "d"(1L), [block] "r"(inverted)
                   : "r12", "rcx", "r11", "memory");
#else
  __asm__ volatile("mvn x20, %[block]; mov x0, #0; mov x1, %[byte]; mov x2, #1; mov x8, %[call]; svc #0"
                   :
                   : [block] "r"(inverted), [byte] "r"(&byte), [call] "i"(SYS_read)
                   : "x0", "x1", "x2", "x8", "x20", "memory");
#endif
}

SITE static uintptr_t hide_blocks(void) {
  in_local_storage = calloc(1, MIB);
  keep(&in_local_storage);
  char* whole = calloc(1, MIB);
  into_the_middle = whole + MIB / 2;
  with_a_tag = (uintptr_t)calloc(1, MIB) | 0xabcdULL << 48;
  in_a_mapping = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  in_a_mapping[5000] = calloc(1, MIB);
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = calloc(1, MIB)};
  require(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0), &event) == 0);
  return ~(uintptr_t)calloc(1, MIB);
}

// Loses nothing, but holds seven blocks in ways that are easy to miss.
static void hidden(UNUSED long number) {
  pthread_t thread;
  require(pthread_create(&thread, NULL, hold_on_a_stack, NULL) == 0);
  const uintptr_t inverted = hide_blocks();
  wipe_stack();
  step("started");
  say("hidden");
  wait_holding(inverted);
}

#define SPREAD_BLOCKS 65536
void* spread[SPREAD_BLOCKS + 1];

// Fills 64 MiB, and frees all but every `gap`th block. With 0 it goes on filling and freeing it all.
static void freed(long gap) {
  for (bool is_first = true; is_first || gap == 0; is_first = false) {
    for (long i = 0; i < SPREAD_BLOCKS; ++i) spread[i] = memset(malloc(1000), 1, 1000);
    if (is_first) spread[SPREAD_BLOCKS] = malloc(1000);
    if (gap == 0) usleep(100000);
    for (long i = 0; i < SPREAD_BLOCKS; ++i) {
      if (gap != 0 && i % gap == 0) continue;
      free(spread[i]);
      spread[i] = NULL;
    }
    if (gap == 0 && is_first) say("done");
    if (gap == 0) usleep(200000);
  }
}

// The child shares all with its parent. Some of the heap, and a shared mapping, have never been touched.
static void forked(UNUSED long number) {
  keep_some(50000);
  kept_large[0] = malloc(64 * MIB);
  keep(mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  lose_singly(1000);
  const pid_t child = fork();
  if (child == 0) {
    say_number("child", getpid());
    pause();
  }
  waitpid(child, NULL, 0);
}

// With 0 the program takes memory with sbrk between glibc's. With 1 brk fails, so that the main heap is scattered.
static void moved_break(long is_blocked) {
  for (long round = 0; round < 4; ++round) {
    keep_some(2000);
    if (!is_blocked) {
      void** own = sbrk(20000);
      own[1000] = counted(malloc(100000));
    } else if (round == 0) {
      keep(mmap(sbrk(0), MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
    }
  }
  say_counted("kept_bytes", "kept_blocks");
}

enum { INTACT, OVERRUN, OVERRUN_BY_ONE, OVERRUN_TOP, CACHE_LINK, FAST_LINK, BIN_LINK, FREED_TWICE };
char* victims[32];

// Damages the heap after the block that it tells of, or not at all, and then crashes.
static void damaged(long how) {
  keep_some(500);
  const size_t size = how == BIN_LINK || how == OVERRUN_BY_ONE ? 2040 : 40;
  for (size_t i = 0; i < COUNT(victims); ++i) victims[i] = calloc(1, size);
  char* before = victims[how == OVERRUN_TOP ? COUNT(victims) - 1 : 20];
  char* after = victims[21];
  if (how == FAST_LINK || how == FREED_TWICE) {
    for (int i = 0; i < 7; ++i) free(victims[i]);
  }
  if (how >= CACHE_LINK) {
    free(after);
    free(victims[25]);
  }
  if (how == OVERRUN || how == OVERRUN_TOP) memset(before, 'A', size + 8);
  if (how == OVERRUN_BY_ONE) memset(before, 0, size + 1);
  if (how >= CACHE_LINK && how != FREED_TWICE) memset(after, 'A', 8);
  if (how == FREED_TWICE) free(after);
  say_number("before", (double)(uintptr_t)before);
  step("damaged");
  if (how == OVERRUN_TOP) keep(malloc(5000));
  raise(SIGSEGV);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"planted", planted}, {"one_block", one_block},     {"hidden", hidden},  {"freed", freed},
      {"forked", forked},   {"moved_break", moved_break}, {"damaged", damaged}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
