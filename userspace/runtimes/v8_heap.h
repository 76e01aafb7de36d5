// V8's heap, told from the process's other memory by the headers of its pages.
#pragma once

#include "runtimes/runtime_reader.h"

namespace livebytes {

std::unique_ptr<RuntimeReader> read_v8();

}  // namespace livebytes
