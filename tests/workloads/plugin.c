// A library with a leak and a pool allocator. Built with REPLACE_MALLOC, it also exports malloc and free, and no more.
#include "workload.h"

static _Alignas(16) char arena[64 << 20];
static size_t used;

static SITE void* take(size_t size) {
  void* block = arena + used;
  used += (size + 15) & ~(size_t)15;
  require(used <= sizeof(arena));
  return block;
}

SITE void* plugin_alloc(size_t size) { return take(size); }
SITE void* pool_alloc(UNUSED void* pool, size_t size) { return take(size); }
SITE void* pool_resize(UNUSED void* block, size_t size) { return take(size); }
SITE void pool_free(UNUSED void* pool, void* block) { keep(block); }

SITE int pool_array(void** block, size_t count, size_t size) {
  *block = take(count * size);
  return 0;
}

SITE void plugin_leak(void) {
  keep(malloc(7000));
  keep(pool_alloc(NULL, 100));
  pool_free(NULL, pool_alloc(NULL, 5000));
  keep(pool_resize(pool_alloc(NULL, 6000), 20));
  void* block = NULL;
  require(pool_array(&block, 3, 1000) == 0);
}

#ifdef REPLACE_MALLOC
SITE void* malloc(size_t size) { return take(size); }
SITE void free(void* block) { keep(block); }
#endif
