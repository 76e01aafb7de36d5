// Well-known causes that a stack can show, each with its cure.
#pragma once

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

}  // namespace livebytes
