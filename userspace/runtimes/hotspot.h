// HotSpot's heap and metaspace, found through the table of fields that it exports for debuggers.
#pragma once

#include "runtimes/runtime_reader.h"

namespace livebytes {

Result<std::unique_ptr<RuntimeReader>> read_hotspot(MappedFile library);

}  // namespace livebytes
