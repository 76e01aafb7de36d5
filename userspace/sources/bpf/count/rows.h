// Turns the sites of a table into named rows.
#pragma once

#include "model/snapshot.h"
#include "sources/bpf/count/block_tally.h"
#include "sources/bpf/count/frame_namer.h"

namespace livebytes {

// Names the site if it has no names yet, or if JIT code in it may have got one.
const Frames& frames_of(Site& site, FrameNamer& namer);

// `steps` is how many its process has taken in all. Each call starts a new interval for the growth a step.
std::vector<Stack> take_rows(ProbedTable& table, const Tallies& tallies, FrameNamer& namer, std::uint64_t steps);

}  // namespace livebytes
