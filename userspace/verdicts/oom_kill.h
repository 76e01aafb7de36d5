// Says what was largest, and what grew, when the kernel killed a process for lack of memory.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

struct OomScene {
  const Cgroup* cgroup = nullptr;    // the one whose limit it was, as it stood at the last snapshot before
  const Process* largest = nullptr;  // of the traced processes under that limit
  const Finding* growth = nullptr;   // the worst verdict on any of them
  const Process* growing = nullptr;  // whose that is; null if it is the cgroup's
};

// `subject` is the largest process.
void explain_oom_kill(const Subject& subject, const OomScene& scene, Finding& kill);

}  // namespace livebytes
