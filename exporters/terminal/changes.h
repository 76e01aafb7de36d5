// A difference, as people read it in a terminal.
#pragma once

#include "exporters/terminal/options.h"
#include "model/comparison.h"

namespace livebytes {

// One view, with a row for each line of code; or with `plain`, every view and a stack for each row.
std::string render_difference(const Difference& difference, const TerminalOptions& options);

}  // namespace livebytes
