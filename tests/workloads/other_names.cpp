// Stands in for allocators that Debian lacks: Google's tcmalloc, and a mimalloc under a prefix. No entry point calls
// another, so each needs a probe of its own.
#include <cstdint>

#include "workload.h"

enum class __hot_cold_t : std::uint8_t {};  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

struct Sized {
  void* block;
  size_t size;
};

static SITE void* take(size_t size) {
  alignas(16) static char arena[16 << 20];
  static size_t used;
  void* block = arena + used;
  used += (size + 16) & ~size_t{15};
  require(used <= sizeof(arena));
  return block;
}

SITE void* operator new(size_t size, __hot_cold_t /*hint*/) { return take(size); }

extern "C" {

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are the allocators'.
SITE void* malloc(size_t size) { return take(size); }
SITE void* calloc(size_t nmemb, size_t size) { return take(nmemb * size); }
SITE void free(void* ptr) { keep(ptr); }
SITE int malloc_info(UNUSED int options, UNUSED FILE* file) { return 0; }
SITE void* TCMallocInternalNew(size_t size) { return take(size); }
SITE Sized alloc_at_least(size_t size) { return {take(size), size}; }
SITE Sized aligned_alloc_at_least(UNUSED size_t alignment, size_t size) { return {take(size), size}; }
SITE void* __alloc_token_malloc(size_t size, UNUSED size_t token) { return take(size); }
SITE void* __alloc_token_1__Znwm(size_t size) { return take(size); }
void* __libc_malloc(size_t size);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

SITE void* own_mi_malloc_aligned(size_t size, UNUSED size_t alignment) { return take(size); }
SITE void own_mi_free(void* block) { keep(block); }

// These are no allocator's, whatever their names suggest.
SITE void* pool_mallocx(UNUSED size_t pool, size_t size) { return take(size); }
SITE void* hdmi_malloc(UNUSED size_t port, size_t size) { return take(size); }
SITE void hdmi_free(void* block) { keep(block); }

static SITE void tcmalloc(UNUSED long number) {
  keep(operator new (1, __hot_cold_t{}));
  keep(alloc_at_least(20).block);
  keep(aligned_alloc_at_least(16, 300).block);
  keep(__alloc_token_malloc(4000, 7));
  keep(__alloc_token_1__Znwm(50000));
}

static SITE void mimalloc(UNUSED long number) {
  keep(own_mi_malloc_aligned(700, 16));
  own_mi_free(own_mi_malloc_aligned(5000, 16));
}

static SITE void neither(UNUSED long number) {
  keep(pool_mallocx(5, 100));
  keep(hdmi_malloc(5, 100));
}

static SITE void mismatch(UNUSED long number) { free(__libc_malloc(100)); }
}

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {
      {"tcmalloc", tcmalloc}, {"mimalloc", mimalloc}, {"neither", neither}, {"mismatch", mismatch}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
