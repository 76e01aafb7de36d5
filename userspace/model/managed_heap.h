// The heap of a runtime that has a garbage collector, and what to tell its users.
#pragma once

#include <cstdint>
#include <string>

#include "base/enum_table.h"

namespace livebytes {

enum class Runtime : std::uint8_t { kGo, kJvm, kV8, kCount };

// In a next step or a command, {0} stands for the pid.
struct RuntimeInfo {
  Runtime value;
  std::string_view name;
  std::string_view title;  // within a sentence
  std::string_view next_step;
  // The second part of its memory, if it tells of one.
  std::string_view side_name, side_words, side_next_step;
  std::string_view native_next_step;
  std::string_view command, side_command;  // that tell what is in each part; the second only if it has a name
};

inline constexpr auto kRuntimes = std::to_array<RuntimeInfo>({
    {Runtime::kGo, "go", "Go", "Read its heap profile with go tool pprof", "goroutine_stacks",
     "stacks and runtime records", "Look for goroutines that pile up, in its goroutine profile",
     "Look at what it gets from C and from mmap", "go tool pprof http://ADDRESS/debug/pprof/heap",
     "go tool pprof http://ADDRESS/debug/pprof/goroutine"},
    {Runtime::kJvm, "jvm", "the JVM",
     "Compare two runs of jcmd {0} GC.class_histogram, or take jcmd {0} GC.heap_dump FILE", "metaspace", "metaspace",
     "Look for classes that pile up with jcmd {0} VM.classloader_stats",
     "To see the JVM's own share, start it with -XX:NativeMemoryTracking=summary and run jcmd {0} VM.native_memory",
     "jcmd {0} GC.class_histogram", "jcmd {0} VM.classloader_stats"},
    {Runtime::kV8, "v8", "V8",
     "Compare two heap snapshots: kill -USR1 {0} opens Node's inspector, or start it with "
     "--heapsnapshot-signal=SIGUSR2",
     "", "", "", "Watch external and arrayBuffers in process.memoryUsage()", "node inspect -p {0}", ""},
});
static_assert(covers_its_enum(kRuntimes));

constexpr const RuntimeInfo& info_of(Runtime runtime) { return kRuntimes.at(static_cast<std::size_t>(runtime)); }

// The figures whose trends are judged.
struct ManagedLevels {
  // What the last collection left, unless the heap `counts_garbage`.
  std::uint64_t retained_bytes = 0;
  std::uint64_t resident_bytes = 0;  // all of the heap's anonymous pages, with garbage and free room
  std::uint64_t side_bytes = 0;
  std::uint64_t native_bytes = 0;  // the rest of the process's anonymous memory, at the same moment
  // Only their changes have a meaning. Both stay 0 for V8.
  std::uint32_t collections = 0, full_collections = 0;
};

struct ManagedHeap {
  Runtime runtime{};
  std::string version;  // may be empty
  ManagedLevels levels;
  std::uint64_t limit_bytes = 0;   // the most that it may grow to; 0 if unknown
  std::uint64_t sample_bytes = 0;  // the mean bytes between Go's samples; 0 if it takes none
  // V8 tells only the pages of its old generation, and ZGC and Shenandoah what was in use while they collected.
  bool counts_garbage = false;
  bool is_shared_memory = false;  // as ZGC's is, which then has no anonymous pages
};

// Go's second part lies mostly among its heap's pages.
inline std::uint64_t metaspace_of(const ManagedHeap& heap) {
  return heap.runtime == Runtime::kJvm ? heap.levels.side_bytes : 0;
}

// What makes a runtime's generated code show in native stacks. {0} is the pid.
inline constexpr std::string_view kJavaFramesRemedy =
    "start it with -XX:+PreserveFramePointer, and run jcmd {0} Compiler.perfmap once it is warm, and again now and "
    "then";
inline constexpr std::string_view kJavaScriptFramesRemedy =
    "start it with node --perf-basic-prof-only-functions --interpreted-frames-native-stack";

}  // namespace livebytes
