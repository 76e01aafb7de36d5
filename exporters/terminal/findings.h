// The findings, as the terminal report shows them.
#pragma once

#include "exporters/terminal/page.h"

namespace livebytes {

void add_findings(Page& page, const Snapshot& snapshot);

}  // namespace livebytes
