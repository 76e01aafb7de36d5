// Progress and errors, on standard error.
#pragma once

#include <string_view>

namespace livebytes {

// Prints one line, made safe for a terminal.
void log_line(std::string_view message);

void set_verbose(bool verbose);
bool is_verbose();

}  // namespace livebytes
