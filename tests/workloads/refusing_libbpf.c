// Preloaded into livebytes, it makes the libbpf call that REFUSE names fail, as a kernel short of memory would.
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int refuses(const char* call) {
  const char* chosen = getenv("REFUSE");
  if (!chosen || strcmp(chosen, call) != 0) return 0;
  errno = ENOMEM;
  return 1;
}

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

int bpf_map_create(int type, const char* name, unsigned key, unsigned value, unsigned entries, const void* options) {
  // The first map of blocks is a template, and the second is the first tier.
  static int maps_of_blocks;
  if (name && strcmp(name, "blocks") == 0 && ++maps_of_blocks > 2 && refuses("growth")) return -ENOMEM;
  return REAL(bpf_map_create)(type, name, key, value, entries, options);
}

int bpf_map_lookup_batch(int map, void* from, void* to, void* keys, void* values, unsigned* count,
                         const void* options) {
  return refuses("scan") ? -ENOMEM : REAL(bpf_map_lookup_batch)(map, from, to, keys, values, count, options);
}

int bpf_map_lookup_and_delete_elem(int map, const void* key, void* value) {
  return refuses("slot") ? -ENOMEM : REAL(bpf_map_lookup_and_delete_elem)(map, key, value);
}
