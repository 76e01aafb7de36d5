// Makes frames of the names that HotSpot and V8 give their code in a perf map.
#pragma once

#include <string_view>

#include "model/frame.h"

namespace livebytes {

// Native, unless the name is plainly that of a Java method or a JavaScript function.
Language language_of_jit_name(std::string_view name);

// `language` is that of the map as a whole. The name may be empty.
Frame jit_frame(std::string_view name, Language language, std::uint64_t address);

// Whether it is a native frame in which V8 interprets some function.
inline bool interprets_javascript(const Frame& frame) {
  return frame.function == "Builtins_InterpreterEntryTrampoline";
}

}  // namespace livebytes
