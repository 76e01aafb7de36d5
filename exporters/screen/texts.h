// The places of the live screen that are read, and have no rows to pick: one stack, the findings, and the keys.
#pragma once

#include "exporters/screen/place.h"
#include "exporters/terminal/page.h"

namespace livebytes {

// Unset for a place that has a table.
std::optional<std::vector<TextLine>> text_at(const Place& place, const Snapshot& snapshot,
                                             const TerminalOptions& options);

}  // namespace livebytes
