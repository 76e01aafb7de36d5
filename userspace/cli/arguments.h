// The command line. CLI11 is slow to compile, so every command's flags are declared in this one file.
#pragma once

#include <variant>

#include "cli/doctor.h"
#include "cli/trace.h"

namespace livebytes {

// What --help or --version asked for.
struct PrintText {
  std::string text;
};

using Request = std::variant<PrintText, TraceOptions, DoctorOptions>;

// An error is a usage error.
Result<Request> parse_arguments(std::vector<std::string> arguments);

}  // namespace livebytes
