// The two tables that only inspect gives: shared files, and a core's threads.
#pragma once

#include "exporters/terminal/page.h"

namespace livebytes {

void add_shared_files(Page& page, const Snapshot& snapshot, std::size_t most);
// Threads that stand at the same place are shown once.
void add_threads(Page& page, const Snapshot& snapshot, std::size_t most);

}  // namespace livebytes
