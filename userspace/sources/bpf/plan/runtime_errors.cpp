#include "sources/bpf/plan/runtime_errors.h"

#include <span>

namespace livebytes {
namespace {

struct Code {
  std::int64_t code;
  std::string_view name;
};

constexpr Code kCudaCodes[] = {
    {1, "CUDA_ERROR_INVALID_VALUE"},
    {2, "CUDA_ERROR_OUT_OF_MEMORY"},
    {3, "CUDA_ERROR_NOT_INITIALIZED"},
    {4, "CUDA_ERROR_DEINITIALIZED"},
    {34, "CUDA_ERROR_STUB_LIBRARY"},
    {46, "CUDA_ERROR_DEVICE_UNAVAILABLE"},
    {100, "CUDA_ERROR_NO_DEVICE"},
    {101, "CUDA_ERROR_INVALID_DEVICE"},
    {200, "CUDA_ERROR_INVALID_IMAGE"},
    {201, "CUDA_ERROR_INVALID_CONTEXT"},
    {209, "CUDA_ERROR_NO_BINARY_FOR_GPU"},
    {214, "CUDA_ERROR_ECC_UNCORRECTABLE"},
    {218, "CUDA_ERROR_INVALID_PTX"},
    {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"},
    {400, "CUDA_ERROR_INVALID_HANDLE"},
    {401, "CUDA_ERROR_ILLEGAL_STATE"},
    {500, "CUDA_ERROR_NOT_FOUND"},
    {600, "CUDA_ERROR_NOT_READY"},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS"},
    {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"},
    {702, "CUDA_ERROR_LAUNCH_TIMEOUT"},
    {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED"},
    {710, "CUDA_ERROR_ASSERT"},
    {712, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED"},
    {713, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED"},
    {714, "CUDA_ERROR_HARDWARE_STACK_ERROR"},
    {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION"},
    {716, "CUDA_ERROR_MISALIGNED_ADDRESS"},
    {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE"},
    {718, "CUDA_ERROR_INVALID_PC"},
    {719, "CUDA_ERROR_LAUNCH_FAILED"},
    {720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE"},
    {800, "CUDA_ERROR_NOT_PERMITTED"},
    {801, "CUDA_ERROR_NOT_SUPPORTED"},
    {802, "CUDA_ERROR_SYSTEM_NOT_READY"},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"},
    {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"},
    {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"},
    {999, "CUDA_ERROR_UNKNOWN"},
};

constexpr Code kHipCodes[] = {
    {1, "hipErrorInvalidValue"},           {2, "hipErrorOutOfMemory"},          {3, "hipErrorNotInitialized"},
    {4, "hipErrorDeinitialized"},          {9, "hipErrorInvalidConfiguration"}, {17, "hipErrorInvalidDevicePointer"},
    {98, "hipErrorInvalidDeviceFunction"}, {100, "hipErrorNoDevice"},           {101, "hipErrorInvalidDevice"},
    {201, "hipErrorInvalidContext"},       {209, "hipErrorNoBinaryForGpu"},     {214, "hipErrorECCNotCorrectable"},
    {400, "hipErrorInvalidHandle"},        {600, "hipErrorNotReady"},           {700, "hipErrorIllegalAddress"},
    {701, "hipErrorLaunchOutOfResources"}, {702, "hipErrorLaunchTimeOut"},      {710, "hipErrorAssert"},
    {719, "hipErrorLaunchFailure"},        {801, "hipErrorNotSupported"},       {999, "hipErrorUnknown"},
};

constexpr Code kAscendCodes[] = {
    {107000, "ACL_ERROR_RT_PARAM_INVALID"},
    {107001, "ACL_ERROR_RT_INVALID_DEVICEID"},
    {107002, "ACL_ERROR_RT_CONTEXT_NULL"},
    {107019, "ACL_ERROR_RT_WAIT_TIMEOUT"},
    {107020, "ACL_ERROR_RT_TASK_TIMEOUT"},
    {207000, "ACL_ERROR_RT_FEATURE_NOT_SUPPORT"},
    {207001, "ACL_ERROR_RT_MEMORY_ALLOCATION"},
    {207018, "ACL_ERROR_RT_DEVICE_OOM"},
    {507000, "ACL_ERROR_RT_INTERNAL_ERROR"},
    {507001, "ACL_ERROR_RT_TS_ERROR"},
    {507010, "ACL_ERROR_RT_LOST_HEARTBEAT"},
    {507011, "ACL_ERROR_RT_MODEL_EXECUTE"},
    {507013, "ACL_ERROR_RT_SYS_DMA"},
    {507033, "ACL_ERROR_RT_DEV_SETUP_ERROR"},
    {507046, "ACL_ERROR_RT_STREAM_SYNC_TIMEOUT"},
    {507899, "ACL_ERROR_RT_DRV_INTERNAL_ERROR"},
    {507014, "ACL_ERROR_RT_AICORE_TIMEOUT"},
    {507015, "ACL_ERROR_RT_AICORE_EXCEPTION"},
    {507017, "ACL_ERROR_RT_AICPU_TIMEOUT"},
    {507018, "ACL_ERROR_RT_AICPU_EXCEPTION"},
    {507034, "ACL_ERROR_RT_VECTOR_CORE_TIMEOUT"},
    {507035, "ACL_ERROR_RT_VECTOR_CORE_EXCEPTION"},
    {507053, "ACL_ERROR_RT_DEVICE_MEM_ERROR"},
    {507054, "ACL_ERROR_RT_HBM_MULTI_BIT_ECC_ERROR"},
    {507056, "ACL_ERROR_RT_LINK_ERROR"},
    {507057, "ACL_ERROR_RT_SUSPECT_REMOTE_ERROR"},
};

constexpr Code kAscendDriverCodes[] = {{6, "DRV_ERROR_OUT_OF_MEMORY"}};

std::span<const Code> codes_of(std::string_view function) {
  if (function.starts_with("cuda")) return {};
  if (function.starts_with("cu")) return kCudaCodes;
  if (function.starts_with("hip")) return kHipCodes;
  if (function.starts_with("hal")) return kAscendDriverCodes;
  return kAscendCodes;
}

}  // namespace

std::string_view runtime_error_name(std::string_view function, std::int64_t code) {
  for (const Code& known : codes_of(function)) {
    if (known.code == code) return known.name;
  }
  return {};
}

bool may_be_retried(std::string_view function, std::int64_t code) {
  const std::string_view name = runtime_error_name(function, code);
  return function.starts_with("cuMem") && function.find("Async") != std::string_view::npos &&
         (name == "CUDA_ERROR_NOT_INITIALIZED" || name == "CUDA_ERROR_INVALID_CONTEXT" ||
          name == "CUDA_ERROR_CONTEXT_IS_DESTROYED");
}

}  // namespace livebytes
