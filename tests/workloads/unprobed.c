// Memory that grows through an allocator that has no probes, and healthy programs that look much the same.
// Each line of input runs one round, which fills 4 MiB.
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>

#include "workload.h"

enum { kRounds = 10, kRoundBytes = 4 << 20, kSlabBytes = 1 << 20, kBlockBytes = 1024 };

static SITE char* map(size_t size) {
  char* start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(start != MAP_FAILED);
  return start;
}

// As it is inlined, no probe could be put on it.
__attribute__((always_inline)) static inline void* slab_alloc(size_t size) {
  static char* next;
  static size_t left;
  if (left < size) next = map(left = kSlabBytes);
  left -= size;
  return next + left;
}

static SITE void inlined(UNUSED long number) {
  for (int round = 0; round < kRounds; ++round) {
    for (int i = 0; i < kRoundBytes / kBlockBytes; ++i) memset(slab_alloc(kBlockBytes), 1, kBlockBytes);
    step("round");
  }
}

static SITE void fill_slowly(char* start) {
  step("round");
  for (size_t round = 0; round < kRounds; ++round) {
    memset(start + round * kRoundBytes, 1, kRoundBytes);
    step("round");
  }
}

static SITE void buffer(UNUSED long number) { fill_slowly(map((size_t)kRounds * kRoundBytes)); }
static SITE void zeroed(UNUSED long number) { fill_slowly(calloc(kRounds, kRoundBytes)); }

static pthread_barrier_t filled;

static SITE void* fill_stack(void* argument) {
  char deep[kRoundBytes];
  memset(deep, 1, sizeof(deep));
  keep(deep);
  pthread_barrier_wait(&filled);
  pause();
  return argument;
}

static SITE void threads(UNUSED long number) {
  pthread_attr_t attributes;
  require(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, 2UL * kRoundBytes) == 0);
  pthread_barrier_init(&filled, NULL, 2);
  for (int round = 0; round < kRounds; ++round) {
    pthread_t thread;
    require(pthread_create(&thread, &attributes, fill_stack, NULL) == 0);
    pthread_barrier_wait(&filled);
    step("round");
  }
}

// The blocks of each round are too large for the holes that the last one left.
static SITE void fragments(UNUSED long number) {
  for (size_t round = 0; round < kRounds; ++round) {
    const size_t size = (64 + round) << 10;
    void* blocks[kRoundBytes >> 16];
    for (size_t i = 0; i < COUNT(blocks); ++i) {
      blocks[i] = memset(malloc(size), 1, size);
    }
    // Each leaves a hole behind a stump that stays.
    for (size_t i = 0; i < COUNT(blocks); ++i) keep(realloc(blocks[i], 16));
    step("round");
  }
}

// Leaves the program as a packer would: all in anonymous memory, with no part of its file to know the code by.
static int unpack(struct dl_phdr_info* program, UNUSED size_t size, UNUSED void* data) {
  const size_t page = (size_t)getpagesize();
  for (const Elf64_Phdr* segment = program->dlpi_phdr; segment < program->dlpi_phdr + program->dlpi_phnum; ++segment) {
    if (segment->p_type != PT_LOAD) continue;
    char* code = (char*)(program->dlpi_addr + segment->p_vaddr / page * page);
    const size_t length = segment->p_vaddr % page + segment->p_memsz;
    char* copy = memcpy(map(length), code, length);
    __builtin___clear_cache(copy, copy + length);
    require(mprotect(copy, length, PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : PROT_WRITE)) == 0);
    require(mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
  }
  return 1;
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "packed") == 0) dl_iterate_phdr(unpack, NULL);
  static const struct Scenario scenarios[] = {{"inlined", inlined}, {"packed", inlined},  {"buffer", buffer},
                                              {"zeroed", zeroed},   {"threads", threads}, {"fragments", fragments}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
