// The census of a core file, with where each of its threads stood and why it ended.
#pragma once

#include "census/census.h"
#include "process/core_file.h"

namespace livebytes {

// Its rows are of the objects and the threads views.
Result<Census> take_census_of_core(const CoreFile& core, const CensusOptions& options, CensusProgress& progress);

}  // namespace livebytes
