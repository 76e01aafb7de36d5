// A stand-in for the function through which PyTorch's device allocators report their blocks.
#include <cstddef>
#include <cstdint>

#include "../workload.h"

namespace c10 {

struct Device {
  std::int8_t type;
  std::int8_t index;
};

SITE void reportMemoryUsageToProfiler(void* block, std::int64_t size, std::size_t allocated, std::size_t reserved,
                                      Device device) {
  keep(block);
}

}  // namespace c10
