// The table of processes by growth, which a summary and the live screen begin with.
#pragma once

#include "analysis/standings.h"
#include "exporters/terminal/line.h"

namespace livebytes {

// What the columns for change and growth take together.
inline constexpr std::size_t kChangeColumns = 25;

// The heading of a column of recent changes: "IN 30s".
std::string change_heading(const RecentChange& recent);

// With no earlier snapshot, there are no columns for change and growth.
TextLine process_heading(const RecentChange& recent);
TextLine process_row(const Standing& standing, const RecentChange& recent);

}  // namespace livebytes
