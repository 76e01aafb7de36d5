// Joins the snapshots of several traces, such as one from each machine of a job.
#pragma once

#include "model/history.h"

namespace livebytes {

// Each part must have a history. Processes and stacks get new ids, and times stay those from each trace's own start.
Snapshot merge_snapshots(std::vector<Snapshot> parts);

}  // namespace livebytes
