// A stand-in for the CUDA driver. Where the real header is installed, the compiler checks the signatures against it.
#include "stand_in.h"

#ifdef HAVE_CUDA_H
#include <cuda.h>
#else
typedef int CUresult;
typedef int CUdevice;
typedef struct CUctx_st* CUcontext;
typedef unsigned long long CUdeviceptr;
typedef unsigned long long CUmemGenericAllocationHandle;
typedef struct CUstream_st* CUstream;
typedef struct CUfunc_st* CUfunction;
typedef struct CUmemPoolHandle_st* CUmemoryPool;
typedef struct CUmemAllocationProp_st CUmemAllocationProp;
#endif

SITE CUresult cuMemAlloc_v2(CUdeviceptr* out, size_t size) { return acquire(out); }
// A real driver's functions jump through a table like this.
static CUresult allocate_managed(CUdeviceptr* out) { return acquire(out); }
static CUresult (*volatile managed_in_table)(CUdeviceptr*) = allocate_managed;
SITE CUresult cuMemAllocManaged(CUdeviceptr* out, size_t size, unsigned flags) { return managed_in_table(out); }
SITE CUresult cuMemAllocPitch_v2(CUdeviceptr* out, size_t* pitch, size_t width, size_t height, unsigned element) {
  return acquire_rows(out, pitch, width);
}
SITE CUresult cuMemAllocAsync(CUdeviceptr* out, size_t size, CUstream stream) { return acquire(out); }
SITE CUresult cuMemAllocAsync_ptsz(CUdeviceptr* out, size_t size, CUstream stream) { return acquire(out); }
SITE CUresult cuMemAllocFromPoolAsync(CUdeviceptr* out, size_t size, CUmemoryPool pool, CUstream stream) {
  return acquire(out);
}
SITE CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr* out, size_t size, CUmemoryPool pool, CUstream stream) {
  return acquire(out);
}
SITE CUresult cuMemFree_v2(CUdeviceptr block) { return status(); }
SITE CUresult cuMemFreeAsync(CUdeviceptr block, CUstream stream) { return status(); }
SITE CUresult cuMemFreeAsync_ptsz(CUdeviceptr block, CUstream stream) { return status(); }
SITE CUresult cuMemHostAlloc(void** out, size_t size, unsigned flags) { return acquire(out); }
SITE CUresult cuMemAllocHost_v2(void** out, size_t size) { return acquire(out); }
SITE CUresult cuMemFreeHost(void* block) { return status(); }
SITE CUresult cuMemCreate(CUmemGenericAllocationHandle* out, size_t size, const CUmemAllocationProp* properties,
                          unsigned long long flags) {
  return acquire(out);
}
SITE CUresult cuMemRelease(CUmemGenericAllocationHandle handle) { return status(); }
SITE CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                       unsigned long long flags) {
  return status();
}
SITE CUresult cuMemUnmap(CUdeviceptr address, size_t size) { return status(); }
SITE CUresult cuMemHostRegister_v2(void* memory, size_t size, unsigned flags) { return status(); }
SITE CUresult cuMemHostUnregister(void* memory) { return status(); }
SITE CUresult cuCtxCreate_v2(CUcontext* out, unsigned flags, CUdevice device) { return acquire(out); }
SITE CUresult cuCtxSetCurrent(CUcontext context) { return status(); }
SITE CUresult cuCtxPushCurrent_v2(CUcontext context) { return status(); }
SITE CUresult cuCtxPopCurrent_v2(CUcontext* out) { return status(); }
SITE CUresult cuCtxDestroy_v2(CUcontext context) { return status(); }
SITE CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { return status(); }
SITE CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice device) {
  static char primaries[8];
  *out = (CUcontext)&primaries[device];
  return status();
}
// The runtime's, which chooses a device through the driver.
SITE int cudaSetDevice(int device) {
  CUcontext primary = NULL;
  const CUresult retained = cuDevicePrimaryCtxRetain(&primary, device);
  return (int)(retained ? retained : cuCtxSetCurrent(primary));
}
SITE CUresult cuStreamSynchronize(CUstream stream) { return status(); }
SITE CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                             unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
                             void** parameters, void** extra) {
  return status();
}
