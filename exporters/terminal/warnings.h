// Warnings, with those that several processes have shown once.
#pragma once

#include "exporters/terminal/page.h"

namespace livebytes {

struct SharedWarning {
  const Warning* warning = nullptr;
  const Process* first = nullptr;  // null for one of the whole trace
  std::size_t others = 0;
};

// Those of the whole trace come first.
std::vector<SharedWarning> distinct_warnings(const Snapshot& snapshot);

void add_warning(Page& page, const SharedWarning& shared);

struct MostWarnings {
  std::size_t in_all = SIZE_MAX;
  std::size_t of_processes = SIZE_MAX;
};

// Says how many it leaves out.
void add_warnings(Page& page, const Snapshot& snapshot, MostWarnings most = {});

}  // namespace livebytes
