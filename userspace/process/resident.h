// How much of some ranges of a process's addresses is in memory.
#pragma once

#include <cstdint>

#include <vector>

#include "process/process_image.h"

namespace livebytes {

// From an evenly spread sample of their pages, so that a vast reservation costs no more than a small one.
Result<std::uint64_t> estimate_resident_bytes(const ProcessImage& process, const std::vector<AddressRange>& ranges);

}  // namespace livebytes
