// Turns linker names of C++ and Rust functions into the names in their source.
#pragma once

#include <string>
#include <string_view>

namespace livebytes {

inline constexpr std::size_t kMaxNameLength = 4096;

// The name with its scopes, but with no parameters, return type or compiler suffix such as ".cold".
std::string function_name(std::string_view symbol);
// The same for data, and as its source spells it: without "[abi:cxx11]" or "(anonymous namespace)::".
std::string data_name(std::string_view symbol);

}  // namespace livebytes
