// The flags that push profiles to Pyroscope or Parca.
#pragma once

#include "cli/flags.h"
#include "exporters/push/options.h"

namespace livebytes {

std::vector<Flag> push_flags(PushOptions& options);

// If a store is named, this loads libcurl and reads the files, so that a mistake shows before tracing starts.
Status check_push_flags(const PushOptions& options);

}  // namespace livebytes
