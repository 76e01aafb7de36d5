// The command to run after reading a finding.
#pragma once

#include "exporters/terminal/page.h"

namespace livebytes {

// Adds "next: COMMAND  # what it tells", which can be pasted into a shell.
void add_next_command(Page& page, const Finding& finding, const Snapshot& snapshot);

}  // namespace livebytes
