// Recognises the stacks of pools, runtimes, new threads and the page cache, which say little of who keeps the memory.
#pragma once

#include "model/names.h"
#include "model/snapshot.h"

namespace livebytes {

// glibc's default.
inline constexpr std::int64_t kThreadStackBytes = 8 << 20;

// Whether a native function among the frames has one of these in its name.
bool passes_through(std::span<const FrameRef> frames, std::initializer_list<std::string_view> parts);
bool is_named_like_an_allocator(const Frame& frame);
// A managed frame, or one of CPython's own.
bool is_in_interpreter(const Frame& frame);
// The innermost frame outside the system's libraries, or null.
const Frame* caller_of_system_libraries(const Frames& frames);

bool starts_a_thread(const Frames& frames);
// Whether it is of the kernel's records of files' pages, which go when those do.
bool serves_the_page_cache(const Stack& row);
// "the JVM", "V8" or "Go", if the stack is one of theirs: there, any code may be the one that makes the heap larger.
std::string_view collecting_runtime_of(const Frames& frames);
// A mapping that CPython made for its small objects, or the row that stands for the pages of all such.
bool is_python_arena(const Stack& row);
// Whether a pool made this row for whichever caller found it empty, so that the blamed line need not keep any of it.
bool refills_a_pool(const Stack& row, FrameNames& names);

}  // namespace livebytes
