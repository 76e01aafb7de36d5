// A stand-in for Ascend's ACL. Like the real one, it pads what it asks of the layer below.
#include "ascend.h"

SITE int aclrtMalloc(void** out, size_t size, int policy) { return rtMalloc(out, size + 32, 0, 0); }
SITE int aclrtMallocAlign32(void** out, size_t size, int policy) { return rtMalloc(out, size + 32, 0, 0); }
SITE int aclrtMallocCached(void** out, size_t size, int policy) { return rtMallocCached(out, size + 32, 0, 0); }
SITE int aclrtMallocWithCfg(void** out, size_t size, int policy, void* config) {
  return rtMalloc(out, size + 32, 0, 0);
}
SITE int aclrtMallocForTaskScheduler(void** out, size_t size, int policy, void* config) {
  return rtMalloc(out, size + 32, 0, 0);
}
SITE int aclrtMemPoolMallocAsync(void** out, size_t size, void* pool, void* stream) {
  return rtMalloc(out, size + 32, 0, 0);
}
SITE int aclrtMemPoolFreeAsync(void* block, void* stream) { return rtFree(block); }
SITE int aclrtFree(void* block) { return rtFree(block); }
SITE int aclrtFreeWithDevSync(void* block) { return rtFree(block); }
SITE int aclrtMallocHost(void** out, size_t size) { return halMemAlloc(out, size, kHostMemory); }
SITE int aclrtMallocHostWithCfg(void** out, uint64_t size, void* config) { return halMemAlloc(out, size, kHostMemory); }
SITE int aclrtFreeHost(void* block) { return halMemFree(block); }
SITE int aclrtFreeHostWithDevSync(void* block) { return halMemFree(block); }
SITE int aclrtMallocPhysical(void** out, size_t size, const void* properties, uint64_t flags) {
  return rtMalloc(out, size + 32, 0, 0);
}
SITE int aclrtFreePhysical(void* handle) { return rtFree(handle); }
SITE int aclrtMapMem(void* address, size_t size, size_t offset, void* handle, uint64_t flags) {
  return stand_in_status();
}
SITE int aclrtUnmapMem(void* address) { return stand_in_status(); }
SITE int aclrtSynchronizeStream(void* stream) { return stand_in_status(); }
SITE int aclrtSetDevice(int32_t device) { return stand_in_status(); }
SITE int aclrtResetDevice(int32_t device) { return stand_in_status(); }
SITE int aclrtSynchronizeEvent(void* event) { return stand_in_status(); }
SITE int aclrtHostRegister(void* memory, uint64_t size, int type, void** on_device) { return stand_in_status(); }
SITE int aclrtHostRegisterV2(void* memory, uint64_t size, uint32_t flags) { return stand_in_status(); }
SITE int aclrtHostUnregister(void* memory) { return stand_in_status(); }
