// Reads the command line, and a config file if it names one.
#pragma once

#include "cli/command.h"

namespace livebytes {

// Null if there is nothing left to do, as after --help. An error is a usage error.
Result<std::unique_ptr<CliCommand>> parse_arguments(std::vector<std::string> arguments);

}  // namespace livebytes
