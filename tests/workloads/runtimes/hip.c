// A stand-in for the HIP runtime.
#include "stand_in.h"

SITE int hipMalloc(void** out, size_t size) { return acquire(out); }
SITE int hipMallocHost(void** out, size_t size) { return acquire(out); }
SITE int hipExtMallocWithFlags(void** out, size_t size, unsigned flags) { return acquire(out); }
SITE int hipMallocManaged(void** out, size_t size, unsigned flags) { return acquire(out); }
SITE int hipHostMalloc(void** out, size_t size, unsigned flags) { return acquire(out); }
SITE int hipHostAlloc(void** out, size_t size, unsigned flags) { return acquire(out); }
SITE int hipMallocPitch(void** out, size_t* pitch, size_t width, size_t height) {
  return acquire_rows(out, pitch, width);
}
SITE int hipMallocAsync(void** out, size_t size, void* stream) { return acquire(out); }
SITE int hipMallocFromPoolAsync(void** out, size_t size, void* pool, void* stream) { return acquire(out); }
SITE int hipFree(void* block) { return status(); }
SITE int hipHostFree(void* block) { return status(); }
SITE int hipFreeHost(void* block) { return status(); }
SITE int hipFreeAsync(void* block, void* stream) { return status(); }
SITE int hipMemCreate(void** out, size_t size, const void* properties, unsigned long long flags) {
  return acquire(out);
}
SITE int hipMemRelease(void* handle) { return status(); }
SITE int hipMemMap(void* address, size_t size, size_t offset, void* handle, unsigned long long flags) {
  return status();
}
SITE int hipMemUnmap(void* address, size_t size) { return status(); }
SITE int hipStreamSynchronize(void* stream) { return status(); }
SITE int hipSetDevice(int device) { return status(); }
SITE int hipDeviceReset(void) { return status(); }
SITE int hipMemAllocHost(void** out, size_t size) { return hipHostMalloc(out, size, 0); }
SITE int hipMemAllocPitch(void** out, size_t* pitch, size_t width, size_t height, unsigned element) {
  return hipMallocPitch(out, pitch, width, height);
}
SITE int hipHostRegister(void* memory, size_t size, unsigned flags) { return status(); }
SITE int hipHostUnregister(void* memory) { return status(); }

typedef struct {
  void* block;
  size_t pitch, width, height;
} PitchedPointer;
typedef struct {
  size_t width, height, depth;
} Extent;

SITE int hipMalloc3D(PitchedPointer* out, Extent extent) {
  return acquire_rows(&out->block, &out->pitch, extent.width);
}
