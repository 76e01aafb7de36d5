// Gathers the findings that say the same of like processes, such as the workers of one pool.
#pragma once

#include "exporters/terminal/page.h"

namespace livebytes {

struct FindingGroup {
  const Finding* worst = nullptr;
  std::vector<const Finding*> others;
};

// What a finding is about. It stays the same while the figures in its message change.
std::string topic_of(const Finding& finding, FrameNames& names);

// Worst first.
std::vector<FindingGroup> group_findings(const Snapshot& snapshot, const std::vector<const Finding*>& worst_first);

// Its message, its stacks unless `most_frames` is 0, and the next command.
void add_finding_group(Page& page, const FindingGroup& group, const Snapshot& snapshot, std::size_t most_frames);

}  // namespace livebytes
