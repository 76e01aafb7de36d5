// Short names for frames, and the part of a stack that a reader cares about.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "model/language.h"

namespace livebytes {

// What stands in for frames that could not be read.
inline constexpr std::string_view kIncompleteFrame = "[incomplete]";
inline constexpr std::string_view kLostStackFrame = "[stack lost]";

enum class FrameRole : std::uint8_t {
  kProgram,
  kAllocator,        // malloc, operator new, std::allocator
  kWrapper,          // a well-known program's own front to its allocator, such as Redis's zmalloc
  kStandardLibrary,  // the rest of the library of C++, Rust or Go
  kStartUp,          // runs before main or a thread's own function
};

struct FrameName {
  std::string text;  // printable and never empty: the folded function, else "module+0x1234"
  FrameRole role = FrameRole::kProgram;
  bool own = false;  // the user's code: outside standard libraries, interpreters, the loader and installed libraries
};

// The managed frame to blame: the innermost that is the user's, else the innermost. Null if there is none.
const Frame* user_frame(const Frames& frames);

// Whether the frames are the path to some blocks, from a root that holds them.
inline bool ends_in_holder(const Frames& frames) {
  return !frames.empty() && frames.back()->language == Language::kHolder;
}

// Printable: "cache.cpp:12", or nothing if the file is unknown.
std::string source_place(const Frame& frame);

// Names each frame once. The frames must outlive it.
class FrameNames {
 public:
  const FrameName& of(const FrameRef& frame);

  // The frames between the allocator and the start-up code; all of them if that would leave none.
  std::span<const FrameRef> own_frames(const Frames& frames);

  // The function of `blamed_frame` and its callers: "Cache::remember < handle < main". It depends on names alone, so
  // that it outlasts restarts.
  std::string site(const Frames& frames);

  // The line of `blamed_frame`, as "remember (cache.cpp:12)" or "train.py:8"; or else the site.
  std::string line(const Frames& frames);

  // What the site adds to the line: "< handle < main", or in Python "in step < main". Empty if that is nothing.
  std::string callers(const Frames& frames);

  // The one rule for whose code is to blame: `user_frame`, or else the innermost native frame that is the user's, or
  // else the innermost of a library other than the system's, or else of the kernel. Null if there is none.
  const FrameRef* blamed_frame(const Frames& frames);
  // That frame, or else the innermost of `own_frames`. There must be some.
  const FrameRef& leading_frame(const Frames& frames);

  // The library call that `blamed_frame` made, such as "clone"; or nothing.
  std::string callee(const Frames& frames);

  // The line of `user_frame` and its callee: "train.py:8 → clone". Empty if there is no managed frame.
  std::string managed_headline(const Frames& frames);

 private:
  std::unordered_map<const Frame*, FrameName> names_;
};

}  // namespace livebytes
