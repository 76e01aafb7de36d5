// Well-known causes that a stack can show, each with its cure; and stacks that show nothing of who keeps the memory.
#pragma once

#include "model/names.h"
#include "model/snapshot.h"

namespace livebytes {

// What a verdict has found, for which it seeks a cause.
enum class Symptom : std::uint8_t { kGrowth, kStacksOfEndedThreads, kCopiedPages, kRetention };

struct Cause {
  std::string_view name;
  Symptom symptom;
  bool (&shows_in)(const Frames&);
  std::string_view advice;  // a sentence that tells the cause and its cure
};

// Null if the stack shows none.
const Cause* find_cause(Symptom symptom, const Frames& frames);
// Adds it to the finding's message and fields, unless it is null.
void tell_cause(const Cause* cause, Finding& finding);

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
