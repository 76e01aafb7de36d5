// Named stack frames. Every string comes from a target and may hold any bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace livebytes {

struct Module {
  std::string name;          // "libc.so.6"
  std::string path;          // as the target sees it
  std::string build_id;      // hex, or empty
  bool interpreter = false;  // it holds CPython
};

// language.h has a row for each.
// A row of the objects view has the types on the way to its blocks for frames, and then their holder.
enum class Language : std::uint8_t { kNative, kPython, kType, kHolder, kKernel, kGo, kJava, kJavaScript, kCount };

struct Frame {
  Language language = Language::kNative;
  std::string function;                  // demangled, with its scopes; empty if unknown
  std::string file;                      // empty if unknown
  std::uint32_t line = 0;                // 0 if unknown
  std::shared_ptr<const Module> module;  // null if the code lies in no file
  // Points into the call instruction: an ELF address of `module`, or a runtime address where that is null.
  std::uint64_t address = 0;
  // The compiler inlined this function into the next frame, which has the same address.
  bool inlined = false;
};

// The function of the one frame that stands for all of CPython's arenas.
inline constexpr const char* kArenaFrame = "[pymalloc arenas]";

// The same for the pages that nothing had touched when the kernel made a huge page of their range.
inline constexpr const char* kFillerFrame = "[untouched parts of huge pages]";

// The function of a frame that is put above CPython's collector, which has no name in a stripped build.
inline constexpr const char* kCollectorFrame = "[garbage collector]";

// The function of a frame in which the JVM or V8 interprets some function, which a perf map cannot name.
inline constexpr const char* kInterpretedFrame = "[interpreted]";

// Before glibc 2.34, its file is named like libc-2.31.so.
inline bool is_in_libc(const Frame& frame) {
  return frame.module && (frame.module->name.starts_with("libc.so") || frame.module->name.starts_with("libc-2."));
}

// Stacks share frames, so an exporter may use the pointer as a cache key.
using FrameRef = std::shared_ptr<const Frame>;

// Innermost first.
using Frames = std::vector<FrameRef>;

}  // namespace livebytes
