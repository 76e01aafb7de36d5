// The names of the status codes that device runtimes return.
#pragma once

#include <cstdint>
#include <string_view>

namespace livebytes {

// The function's name tells which runtime it is. Empty if the code is not known.
std::string_view runtime_error_name(std::string_view function, std::int64_t code);

// Whether CUDA's runtime answers this status by making a context and calling the function again.
bool may_be_retried(std::string_view function, std::int64_t code);

}  // namespace livebytes
