// Go's heap: the totals that pace its collector, and its samples.
#pragma once

#include "runtimes/runtime_reader.h"

namespace livebytes {

// Fails for a release whose layout is not known.
Result<std::unique_ptr<RuntimeReader>> read_go(MappedFile program);

}  // namespace livebytes
