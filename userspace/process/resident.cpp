#include "process/resident.h"

#include <unistd.h>

#include <algorithm>

namespace livebytes {

Result<std::uint64_t> estimate_resident_bytes(const ProcessImage& process, const std::vector<AddressRange>& ranges) {
  constexpr std::uint64_t kSamples = 2048;
  const std::uint64_t page = getpagesize();
  std::uint64_t total = 0;
  for (const AddressRange& range : ranges) total += range.end - range.start;
  // Odd, so as not to fall in step with equal mappings.
  const std::uint64_t stride = (total / page / kSamples | 1) * page;
  std::uint64_t resident = 0;
  std::uint64_t skip = stride / 2;
  for (const AddressRange& range : ranges) {
    std::uint64_t address = range.start + skip;
    for (; address < range.end; address += stride) {
      if (LB_TRY(process.is_present(address))) resident += stride;
    }
    skip = address - range.end;
  }
  return std::min(resident, total);
}

}  // namespace livebytes
