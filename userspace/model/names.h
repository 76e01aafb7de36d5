// Short names for frames, and the part of a stack that a reader cares about.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "model/frame.h"

namespace livebytes {

// What stands in for frames that could not be read.
inline constexpr std::string_view kIncompleteFrame = "[incomplete]";
inline constexpr std::string_view kLostStackFrame = "[stack lost]";

// A demangled name without its return type, template arguments and parameters: "std::vector<>::push_back".
// A name that cannot be parsed comes back as it is.
std::string fold_name(std::string_view function);

enum class FrameRole : std::uint8_t {
  kProgram,
  kAllocator,        // malloc, operator new, std::allocator
  kStandardLibrary,  // the rest of the C++ library
  kStartUp,          // runs before main or a thread's own function
};

struct FrameName {
  std::string text;  // printable and never empty: the folded function, else "module+0x1234"
  FrameRole role = FrameRole::kProgram;
};

// Whose code a frame of a Python program is.
enum class FrameOwner : std::uint8_t {
  kUser,
  kInterpreter,  // CPython's own native code
  kFramework,    // installed packages, native or not, and Python's standard library
};
FrameOwner owner_of(const Frame& frame);

// The Python frame to blame: the innermost that is the user's, else the innermost. Null if there is no Python frame.
const Frame* user_frame(const Frames& frames);

// Printable: "cache.cpp:12", or nothing if the file is unknown.
std::string source_place(const Frame& frame);

// Names each frame once. The frames must outlive it.
class FrameNames {
 public:
  const FrameName& of(const FrameRef& frame);

  // The frames between the allocator and the start-up code; all of them if that would leave none.
  std::span<const FrameRef> own_frames(const Frames& frames);

  // A short label that depends on function names alone, so that it outlasts restarts: "Cache::remember < handle <
  // main".
  std::string site(const Frames& frames);

  // The line of `user_frame` and what it called: "train.py:8 → clone". Empty if there is no Python frame.
  std::string python_headline(const Frames& frames);

 private:
  std::string callee(std::span<const FrameRef> called);

  std::unordered_map<const Frame*, FrameName> names_;
};

}  // namespace livebytes
