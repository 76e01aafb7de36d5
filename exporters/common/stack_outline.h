// Reduces a stack to the few lines that tell a reader where it is.
#pragma once

#include <string>
#include <vector>

#include "model/names.h"

namespace livebytes {

struct OutlineLine {
  enum class Kind : std::uint8_t { kProgram, kLibrary, kRemark };
  Kind kind = Kind::kRemark;
  std::string text;   // printable
  std::string place;  // printable: "cache.cpp:12", a module, or nothing
};

// Both lead a stack that has Python frames with the user's line and what it called.

// Every frame, innermost first.
std::vector<OutlineLine> list_frames(const Frames& frames, FrameNames& names);

// Leaves out allocator and start-up frames and the insides of the standard library, shows recursion once,
// and cuts what is still long. Of a Python program it keeps the user's Python frames and the innermost native ones.
std::vector<OutlineLine> outline_frames(const Frames& frames, FrameNames& names);

}  // namespace livebytes
