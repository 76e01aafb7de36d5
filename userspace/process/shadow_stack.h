// Whether the CPU checks a process's return addresses against a copy that it keeps, on x86-64.
#pragma once

#include <string_view>

namespace livebytes {

// From the text of /proc/PID/status.
bool shows_shadow_stack(std::string_view status);

// Also if it has asked glibc for one, which the loader turns on only once it has mapped the libraries.
bool may_use_shadow_stack(int id);

}  // namespace livebytes
