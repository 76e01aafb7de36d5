// Tells which runtime with a garbage collector a process runs on.
#pragma once

#include "runtimes/runtime_reader.h"

namespace livebytes {

struct FoundRuntime {
  Runtime runtime;
  Result<std::unique_ptr<RuntimeReader>> reader;
};

// Go and V8 are looked for in the program, and the JVM and V8 in libraries of their usual names.
std::optional<FoundRuntime> find_runtime(const ProcessImage& process, bool only_in_libraries = false);

// Unset while the runtime is still starting.
Result<std::optional<RuntimeReading>> read_runtime(RuntimeReader& reader, const ProcessImage& process);

// Why a runtime's native stacks will lack the frames of its own language, with the flags that mend it.
std::optional<Warning> why_no_jit_frames(const RuntimeReading& reading, int pid, int tid);

Warning unreadable_heap(Runtime runtime, const Error& error);

}  // namespace livebytes
