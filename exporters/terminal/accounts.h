// The lines that say what a process's or a cgroup's memory is made of.
#pragma once

#include "exporters/terminal/page.h"

namespace livebytes {

// With its allocator's and its collector's own figures.
void add_rss_account(Page& page, const Process& process);
void add_charge(Page& page, const Process& process);
// With its title, usage and limit.
void add_cgroup_account(Page& page, const Cgroup& cgroup);

}  // namespace livebytes
