// The files that a difference can be written to.
#pragma once

#include "exporters/formats.h"
#include "model/comparison.h"

namespace livebytes {

// Checks the extension alone, in any letter case.
Status check_difference_format(const std::string& path);
Status write_difference(const std::string& path, const Difference& difference, const ExportOptions& options);

}  // namespace livebytes
