// The rows for CPython, PyTorch and the device runtimes.
#include "sources/bpf/plan/functions.h"
#include "sources/bpf/plan/npu_reports.h"
#include "sources/bpf/plan/probe_shapes.h"

namespace livebytes {
namespace {

using namespace shapes;

constexpr lb_probe acquires(__u8 view, lb_operation operation = LB_OP_ACQUIRE_BOUND) {
  return {static_cast<__u8>(operation), view, 0, 1, kNone, 0};
}
constexpr lb_probe runtime(lb_operation operation, __u8 size = kNone, __u8 pointer = 0) {
  return {static_cast<__u8>(operation), LB_SLOT_DEVICE, 0, size, kNone, pointer};
}
constexpr lb_probe reports(__u8 device) { return {LB_OP_REPORT, LB_SLOT_TENSOR, 0, 1, device, 0}; }

constexpr lb_probe kDevice = acquires(LB_SLOT_DEVICE);
constexpr lb_probe kPinned = acquires(LB_SLOT_PINNED);
// CUDA's pools belong to no context, and outlive a reset.
constexpr lb_probe kPooled = acquires(LB_SLOT_DEVICE, LB_OP_ACQUIRE);
constexpr lb_probe kRegister = acquires(LB_SLOT_PINNED, LB_OP_REGISTER);
constexpr lb_probe kUnregister = in(LB_SLOT_PINNED, runtime(LB_OP_UNREGISTER));
constexpr lb_probe kVolume{LB_OP_ACQUIRE_VOLUME, LB_SLOT_DEVICE, LB_PROBE_PITCHED, 1, 3, 0};
constexpr lb_probe kPitched{LB_OP_ACQUIRE_BOUND, LB_SLOT_DEVICE, LB_PROBE_PITCHED, 1, 3, 0};
constexpr lb_probe kRelease = runtime(LB_OP_RELEASE);
constexpr lb_probe kCreate = runtime(LB_OP_CREATE, 1);
constexpr lb_probe kDestroy = runtime(LB_OP_DESTROY);
constexpr lb_probe kMap = runtime(LB_OP_MAP, 1, 3);
constexpr lb_probe kUnmap = runtime(LB_OP_UNMAP, 1);
constexpr lb_probe kSetDevice = runtime(LB_OP_SET_DEVICE);
constexpr lb_probe kResetDevice = runtime(LB_OP_RESET_DEVICE);
constexpr lb_probe kCall = runtime(LB_OP_CALL, kNone, kNone);

constexpr Row kPymalloc[] = {
    {"Malloc", in(LB_SLOT_PYTHON, allocates(0))},
    {"Calloc", in(LB_SLOT_PYTHON, allocates(1, 0))},
    {"Realloc", in(LB_SLOT_PYTHON, reallocates(0, 1))},
    {"Free", in(LB_SLOT_PYTHON, frees(0))},
};

constexpr Row kTorch[] = {
    {"_ZN3c109alloc_cpuEm", in(LB_SLOT_TENSOR, throwing(allocates(0)))},
    {"_ZN3c108free_cpuEPv", in(LB_SLOT_TENSOR, frees(0))},
    {"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", reports(4)},
    {"_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE", reports(4)},
    {"_ZN3c1027reportMemoryUsageToProfilerEPvlNS_6DeviceE", reports(2)},
    {kNpuReportSymbol, {LB_OP_REPORT, LB_SLOT_TENSOR, 0, kNone, kNone, 0}},
};

// The driver, since the runtime is often linked statically and stripped. Names with no _v2 are the 32-bit interface.
constexpr Row kCuda[] = {
    {"MemAlloc_v2", kDevice},
    {"MemAllocManaged", kDevice},
    {"MemAllocPitch_v2", kPitched},
    {"MemFree_v2", kRelease},
    {"MemHostAlloc", kPinned},
    {"MemAllocHost_v2", kPinned},
    {"MemFreeHost", in(LB_SLOT_PINNED, kRelease)},
    {"MemHostRegister", kRegister},
    {"MemHostRegister_v2", kRegister},
    {"MemHostUnregister", kUnregister},
    {"CtxSynchronize", kCall},
    {"CtxSynchronize_v2", kCall},
    {"CtxCreate_v3", runtime(LB_OP_CREATE_CONTEXT)},
    {"CtxCreate_v4", runtime(LB_OP_CREATE_CONTEXT)},
    {"CtxSetCurrent", runtime(LB_OP_SET_CONTEXT)},
    {"DevicePrimaryCtxRetain", runtime(LB_OP_RETAIN_CONTEXT)},
    // Only the driver knows the size of an array, and when a graph's node has its memory.
    {"ArrayCreate_v2", kCall},
    {"Array3DCreate_v2", kCall},
    {"MipmappedArrayCreate", kCall},
    {"GraphAddMemAllocNode", kCall},
};

// Each has a twin, NAME_v2, with the same arguments.
constexpr Row kCudaContexts[] = {
    {"cuCtxCreate", runtime(LB_OP_CREATE_CONTEXT)},  {"cuCtxPushCurrent", runtime(LB_OP_PUSH_CONTEXT)},
    {"cuCtxPopCurrent", runtime(LB_OP_POP_CONTEXT)}, {"cuCtxDestroy", runtime(LB_OP_DESTROY_CONTEXT)},
    {"cuDevicePrimaryCtxReset", kResetDevice},
};

// The same in CUDA and HIP.
constexpr Row kVirtualMemory[] = {{"MemCreate", kCreate},
                                  {"MemRelease", kDestroy},
                                  {"MemMap", kMap},
                                  {"MemUnmap", kUnmap},
                                  {"EventSynchronize", kCall}};

// Each has a twin, NAME_ptsz, for programs with a default stream for each thread.
constexpr Row kCudaStreams[] = {
    {"cuMemAllocAsync", kPooled},
    {"cuMemAllocFromPoolAsync", kPooled},
    {"cuMemFreeAsync", kRelease},
    {"cuStreamSynchronize", kCall},
    {"cuLaunchKernel", kCall},
    {"cuLaunchKernelEx", kCall},
    {"cuLaunchCooperativeKernel", kCall},
    {"cuGraphLaunch", kCall},
};

constexpr Row kHip[] = {
    {"Malloc", kDevice},
    {"ExtMallocWithFlags", kDevice},
    {"MallocManaged", kDevice},
    {"MallocAsync", kDevice},
    {"MallocFromPoolAsync", kDevice},
    {"MallocPitch", kPitched},
    {"MemAllocPitch", kPitched},
    {"Malloc3D", kVolume},
    {"MemAllocHost", kPinned},
    {"ExtHostAlloc", kPinned},
    {"HostRegister", kRegister},
    {"HostUnregister", kUnregister},
    {"MallocHost", kPinned},
    {"HostMalloc", kPinned},
    {"HostAlloc", kPinned},
    {"Free", with(LB_PROBE_EITHER_VIEW, kRelease)},
    {"FreeAsync", kRelease},
    {"HostFree", in(LB_SLOT_PINNED, kRelease)},
    {"FreeHost", in(LB_SLOT_PINNED, kRelease)},
    {"SetDevice", kSetDevice},
    {"DeviceReset", runtime(LB_OP_RESET_DEVICE, kNone, kNone)},
    {"MallocArray", kCall},
    {"Malloc3DArray", kCall},
    {"StreamSynchronize", kCall},
    {"DeviceSynchronize", kCall},
    {"LaunchKernel", kCall},
    {"ModuleLaunchKernel", kCall},
    {"GraphLaunch", kCall},
};

constexpr Row kAscendAcl[] = {
    {"Malloc", kDevice},
    {"MallocAlign32", kDevice},
    {"MallocCached", kDevice},
    {"MallocWithCfg", kDevice},
    {"MallocForTaskScheduler", kDevice},
    {"MemPoolMallocAsync", kDevice},
    {"MallocHost", kPinned},
    {"MallocHostWithCfg", kPinned},
    {"Free", kRelease},
    {"FreeWithDevSync", kRelease},
    {"FreeHost", in(LB_SLOT_PINNED, kRelease)},
    {"FreeHostWithDevSync", in(LB_SLOT_PINNED, kRelease)},
    {"MemPoolFreeAsync", kRelease},
    {"HostRegister", with(LB_PROBE_ASCEND, kRegister)},
    {"HostRegisterV2", with(LB_PROBE_ASCEND, kRegister)},
    {"HostUnregister", kUnregister},
    {"MallocPhysical", with(LB_PROBE_ASCEND, kCreate)},
    {"FreePhysical", kDestroy},
    {"MapMem", kMap},
    {"UnmapMem", runtime(LB_OP_UNMAP)},
    {"ReserveMemAddress", kCall},
    {"ReleaseMemAddress", kCall},
    {"SetDevice", kSetDevice},
    {"ResetDevice", kResetDevice},
    {"ResetDeviceForce", kResetDevice},
    {"SynchronizeEvent", kCall},
    {"SynchronizeStream", kCall},
    {"SynchronizeStreamWithTimeout", kCall},
    {"SynchronizeDevice", kCall},
    {"SynchronizeDeviceWithTimeout", kCall},
    {"LaunchKernel", kCall},
    {"LaunchKernelV2", kCall},
    {"LaunchKernelWithConfig", kCall},
    {"LaunchKernelWithHostArgs", kCall},
};

constexpr Row kAscendRuntime[] = {{"rtMalloc", kDevice}, {"rtMallocCached", kDevice}, {"rtFree", kRelease}};
constexpr Row kAscendDriver[] = {{"halMemAlloc", with(LB_PROBE_ASCEND_FLAGS, kDevice)},
                                 {"halMemFree", with(LB_PROBE_EITHER_VIEW, kRelease)}};

}  // namespace

ProbedFunction step_function(const std::string& symbol) {
  return {symbol, {LB_OP_STEP, LB_SLOT_TENSOR, 0, kNone, kNone, kNone}};
}

std::vector<ProbedFunction> runtime_functions() {
  // torch::autograd::Engine::execute runs once for each backward pass. Its parameters vary.
  std::vector<ProbedFunction> functions{step_function("_ZN5torch8autograd6Engine7executeE*")};
  // What a program does before its exit handlers run is its work. CPython runs its own before it calls exit.
  for (const auto& [symbol, marker] :
       {std::pair("exit", "__cxa_atexit"), {"Py_FinalizeEx", ""}, {"_Py_Finalize.*", ""}, {"_Py_Finalize", ""}})
    functions.push_back(
        {symbol,
         {LB_OP_END, *marker != 0 ? __u8{LB_SLOT_TENSOR} : __u8{LB_SLOT_PYTHON}, 0, kNone, kNone, kNone},
         marker});
  const auto add = [&](const std::string& prefix, const auto& rows, const std::string& suffix, const char* marker) {
    for (const Row& row : rows) functions.push_back({(prefix + row.symbol).append(suffix), row.probe, marker});
  };
  add("PyObject_", kPymalloc, "", "");
  add("PyMem_", kPymalloc, "", "");
  add("", kTorch, "", "");
  add("cu", kCuda, "", "");
  add("cu", kVirtualMemory, "", "");
  add("", kCudaContexts, "", "");
  add("", kCudaContexts, "_v2", "");
  add("", kCudaStreams, "", "");
  add("", kCudaStreams, "_ptsz", "");
  functions.push_back({"cudaSetDevice", kSetDevice});
  add("hip", kHip, "", "");
  add("hip", kVirtualMemory, "", "");
  add("aclrt", kAscendAcl, "", "");
  // Names this short could be anyone's.
  add("", kAscendRuntime, "", "rtMalloc");
  add("", kAscendDriver, "", "halMemAlloc");
  return functions;
}

}  // namespace livebytes
