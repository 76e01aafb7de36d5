#include "process/resident.h"

#include <fcntl.h>

#include <algorithm>

#include "base/files.h"
#include "process/procfs.h"

namespace livebytes {

std::optional<std::uint64_t> estimate_resident_bytes(int pid, const std::vector<AddressRange>& ranges) {
  constexpr std::uint64_t kSamples = 2048;
  constexpr int kPresentBit = 63;
  const UniqueFd pagemap(open(proc_path(pid, "pagemap").c_str(), O_RDONLY | O_CLOEXEC));
  if (!pagemap) return std::nullopt;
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
      std::uint64_t entry = 0;
      if (!read_at(pagemap.get(), address / page * sizeof(entry), &entry, sizeof(entry))) return std::nullopt;
      resident += (entry >> kPresentBit) * stride;
    }
    skip = address - range.end;
  }
  return std::min(resident, total);
}

}  // namespace livebytes
