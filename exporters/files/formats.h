// The output formats, and the choice among them by a file's extension, in any letter case.
#pragma once

#include <string>

#include "base/error.h"
#include "exporters/common/writer.h"
#include "model/comparison.h"

namespace livebytes {

// These check the extension alone.
Status check_output_format(const std::string& path);
Status check_difference_format(const std::string& path);

// Checks the extension, and that the file can be written.
Status check_output(const std::string& path);

Status write_output(const std::string& path, const Snapshot& snapshot, const ExportOptions& options);
Status write_difference(const std::string& path, const Difference& difference, const ExportOptions& options);

}  // namespace livebytes
