// The full tables of --plain: every view, with a stack for each row. Scripts read them, so their form is kept.
#pragma once

#include "exporters/terminal/options.h"
#include "model/snapshot.h"

namespace livebytes {

// Shows the change since `previous`, unless that is null.
std::string render_full_report(const Snapshot& now, const Snapshot* previous, const TerminalOptions& options);

}  // namespace livebytes
