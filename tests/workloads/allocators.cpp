// Memory from an allocator's own operators and extensions, from the kernel, and for generated code.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstdio>
#include <new>

#include "workload.h"

static constexpr size_t kMib = 1 << 20;
static const size_t page = getpagesize();

template <typename Function>
static Function* find(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  require(found != nullptr);
  return reinterpret_cast<Function*>(found);
}

extern "C" {

static SITE void arrays(UNUSED long number) {
  for (int i = 0; i < 20; ++i) {
    keep(new char[kMib]);
    char* freed = new char[kMib];
    keep(freed);
    operator delete[](freed, kMib);
  }
}

static SITE void throws(long number) {
  try {
    keep(operator new[](size_t{1} << 62));
  } catch (const std::bad_alloc&) {
    say("caught");
  }
  arrays(number);
}

static SITE void extensions(UNUSED long number) {
  const auto mallocx = reinterpret_cast<void* (*)(size_t, int)>(dlsym(RTLD_DEFAULT, "mallocx"));
  const auto rallocx = reinterpret_cast<void* (*)(void*, size_t, int)>(dlsym(RTLD_DEFAULT, "rallocx"));
  const auto xallocx = reinterpret_cast<size_t (*)(void*, size_t, size_t, int)>(dlsym(RTLD_DEFAULT, "xallocx"));
  const auto dallocx = reinterpret_cast<void (*)(void*, int)>(dlsym(RTLD_DEFAULT, "dallocx"));
  const auto sdallocx = reinterpret_cast<void (*)(void*, size_t, int)>(dlsym(RTLD_DEFAULT, "sdallocx"));
  keep(mallocx(1, 0));
  keep(rallocx(mallocx(7, 0), 20000, 0));
  require(xallocx(mallocx(290, 0), 300, 0, 0) >= 300);
  require(xallocx(mallocx(4000, 0), kMib, 0, 0) < kMib);
  dallocx(mallocx(50, 0), 0);
  sdallocx(mallocx(60, 0), 60, 0);
}

static SITE void* new_heap() { return find<void*()>("mi_heap_new")(); }

static SITE void strings(UNUSED long number) {
  static char text[5000];
  memset(text, 'x', sizeof(text) - 1);
  const auto mi_strdup = find<char*(const char*)>("mi_strdup");
  const auto mi_strndup = find<char*(const char*, size_t)>("mi_strndup");
  keep(mi_strdup(text));
  keep(mi_strndup(text, 299));
  keep(mi_strndup("shorter than a limit", 100));
  keep(find<char*(void*, const char*, size_t)>("mi_heap_strndup")(new_heap(), text, 39));
  find<void(void*)>("mi_free")(mi_strdup("freed"));
}

static SITE void version_3(UNUSED long number) {
  size_t usable = 0;
  const auto umalloc = find<void*(size_t, size_t*)>("mi_umalloc");
  const auto theap_calloc = find<void*(void*, size_t, size_t)>("mi_theap_calloc");
  void* theap = find<void*()>("mi_theap_get_default")();
  keep(umalloc(1, &usable));
  keep(theap_calloc(theap, 2, 10));
  keep(find<void*(void*, size_t)>("mi_theap_malloc")(theap, 300));
  keep(find<void*(void*, size_t, size_t*, size_t*)>("mi_urealloc")(umalloc(7, &usable), 4000, &usable, &usable));
  find<void(void*, size_t*)>("mi_ufree")(umalloc(50, &usable), &usable);
  find<void(void*)>("mi_free_small")(theap_calloc(theap, 6, 10));
}

static SITE char* map_pages(size_t count, void* at = nullptr, int protection = PROT_READ | PROT_WRITE) {
  void* start = mmap(at, count * page, protection, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
  require(start != MAP_FAILED);
  return static_cast<char*>(start);
}

static SITE void ranges(long steps) {
  char* start = map_pages(10);
  if (steps > 1) require(munmap(start + 4 * page, 2 * page) == 0);
  if (steps > 2) require(munmap(start + 1, page) != 0);
  if (steps > 3) require(munmap(start, 10 * page) == 0);
}

static SITE void fixed(UNUSED long number) { map_pages(2, map_pages(10, nullptr, PROT_NONE) + page); }

static SITE void moves(UNUSED long number) {
  char* start = map_pages(5);
  // The fifth page is in the way.
  const void* moved = mremap(start, 4 * page, 30 * page, MREMAP_MAYMOVE);
  require(moved != MAP_FAILED && moved != start && munmap(start + 4 * page, page) == 0);
}

static SITE void raw(UNUSED long number) {
  require(syscall(SYS_mmap, 0L, 3 * page, long{PROT_READ}, long{MAP_PRIVATE | MAP_ANONYMOUS}, -1L, 0L) != -1);
}

static SITE void breaks(UNUSED long number) {
  char* start = static_cast<char*>(sbrk(0));
  require(brk(start + 8 * page) == 0 && brk(start + 5 * page) == 0);
}

static SITE void impossible(UNUSED long number) {
  require(mmap(nullptr, size_t{1} << 62, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
  map_pages(1);
}

// Calls malloc from generated code, which it describes in a perf map.
static SITE void jit(UNUSED long number) {
#ifdef __x86_64__
  // push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret
  const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#else
  // stp x29,x30,[sp,#-16]!; mov x29,sp; blr x1; ldp x29,x30,[sp],#16; ret
  const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#endif
  char* start = map_pages(1, nullptr, PROT_READ | PROT_WRITE | PROT_EXEC);
  memcpy(start, code, sizeof(code));
  __builtin___clear_cache(start, start + sizeof(code));
  char path[64];
  snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  require(map && fprintf(map, "%p %zx JS:*handler app.js:7\n", start, sizeof(code)) > 0 && fclose(map) == 0);
  keep(reinterpret_cast<void* (*)(size_t, void* (*)(size_t))>(start)(4242, malloc));
}
}

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {
      {"arrays", arrays}, {"throws", throws},   {"extensions", extensions},
      {"ranges", ranges}, {"fixed", fixed},     {"moves", moves},
      {"raw", raw},       {"breaks", breaks},   {"impossible", impossible},
      {"jit", jit},       {"strings", strings}, {"version_3", version_3},
  };
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
