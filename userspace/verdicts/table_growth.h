// Growth that a table proves by itself: on a device, whose total the kernel does not tell, and in a table that has had
// every block, where a noisy total may hide it.
#pragma once

#include "verdicts/attribution.h"

namespace livebytes {

// Of those lines that `wanted` picks, each once. They have no share.
std::vector<Culprit> find_growing_lines(const Subject& subject, std::span<const Line> lines,
                                        const std::function<bool(const Line&)>& wanted);

}  // namespace livebytes
