// Sets apart the Python objects that nothing reaches, but that are no leak worth a finding.
#pragma once

#include "census/graph.h"

namespace livebytes {

// After all roots: the cycles that nothing points to, and what hangs from them.
void mark_garbage(const PythonBlocks& blocks, Graph& graph, Paths& paths, bool is_moving);

// Once all that is unmarked is lost. Extension modules lose some objects as they are imported.
void mark_slight_losses(const PythonBlocks& blocks, Graph& graph, Paths& paths);

}  // namespace livebytes
