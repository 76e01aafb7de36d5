// A stand-in for the Ascend runtime.
#include "ascend.h"

SITE int rtMalloc(void** out, uint64_t size, uint32_t type, uint16_t module) {
  return halMemAlloc(out, size, kDeviceMemory);
}
SITE int rtMallocCached(void** out, uint64_t size, uint32_t type, uint16_t module) {
  return halMemAlloc(out, size, kDeviceMemory);
}
SITE int rtFree(void* block) { return halMemFree(block); }
