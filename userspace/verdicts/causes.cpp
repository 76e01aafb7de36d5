#include "verdicts/causes.h"

#include <algorithm>

#include "base/text.h"
#include "model/language.h"
#include "verdicts/stack_signs.h"

namespace livebytes {
namespace {

// A finaliser that the collector runs is the program's own code.
bool is_in_collector(const Frames& frames) {
  const auto python = std::ranges::find_if(frames, [](const FrameRef& frame) { return is_managed(*frame); });
  return std::any_of(frames.begin(), python, [](const FrameRef& frame) {
    return frame->function == kCollectorFrame ||
           (frame->module && frame->module->interpreter &&
            (frame->function.starts_with("gc_collect") || frame->function.starts_with("collect.") ||
             frame->function == "collect"));
  });
}

bool creates_a_primitive(const Frames& frames) {
  return passes_through(frames, {"dnnl_primitive_create", "dnnl_primitive_desc_", "dnnl::impl::primitive_create",
                                 "dnnl::primitive::primitive", "::create_primitive"});
}

// glibc gives each thread but the first an arena of its own.
bool is_glibcs_malloc_on_a_thread(const Frames& frames) {
  const bool in_malloc = std::ranges::any_of(frames, [](const FrameRef& frame) {
    return is_in_libc(*frame) && contains_any(frame->function, {"malloc", "calloc", "realloc"});
  });
  // The first thread begins in the program's _start, and every other in libc.
  return in_malloc && is_in_libc(*frames.back()) && !passes_through(frames, {"start_main"});
}

bool caches_a_file_name(const Frames& frames) {
  const auto in_kernel = [&](std::string_view function) {
    return std::ranges::any_of(
        frames, [&](const FrameRef& frame) { return is_in_kernel(*frame) && frame->function == function; });
  };
  return in_kernel("d_alloc") || in_kernel("d_alloc_parallel");
}

bool makes_a_direct_buffer(const Frames& frames) { return passes_through(frames, {"Unsafe_AllocateMemory"}); }
bool starts_a_zip_stream(const Frames& frames) { return passes_through(frames, {"Java_java_util_zip_"}); }
bool makes_an_array_buffer(const Frames& frames) {
  return passes_through(frames, {"ArrayBufferAllocator::Allocate", "v8::internal::BackingStore::Allocate"});
}

constexpr std::array kCauses{
    Cause{"direct_buffers", Symptom::kGrowth, makes_a_direct_buffer,
          "They are direct buffers or Unsafe's blocks, which last until their owner is collected or frees them"},
    Cause{"zip_streams", Symptom::kGrowth, starts_a_zip_stream,
          "A Deflater or Inflater keeps its native memory until it is collected: call end()"},
    Cause{"array_buffers", Symptom::kGrowth, makes_an_array_buffer,
          "They are Buffers or ArrayBuffers, which last until they are collected"},
    Cause{"cached_file_names", Symptom::kGrowth, caches_a_file_name,
          "The kernel caches every name that is looked up, even of files that do not exist, and drops them when memory "
          "runs short"},
    Cause{"collector_after_fork", Symptom::kCopiedPages, is_in_collector,
          "The collector writes to every object that it examines: call gc.freeze() before the fork"},
    Cause{"unjoined_threads", Symptom::kStacksOfEndedThreads, starts_a_thread,
          "A thread that has ended keeps its stack until it is joined: call pthread_join or pthread_detach"},
    Cause{"onednn_primitive_cache", Symptom::kGrowth, creates_a_primitive,
          "oneDNN caches a primitive for each new shape of input: pad inputs to a few shapes, or lower "
          "ONEDNN_PRIMITIVE_CACHE_CAPACITY and LRU_CACHE_CAPACITY"},
    Cause{"glibc_arenas", Symptom::kRetention, is_glibcs_malloc_on_a_thread,
          "glibc keeps an arena for each thread, and one cannot use what another has freed: set MALLOC_ARENA_MAX=2, or "
          "call malloc_trim"},
};

}  // namespace

const Cause* find_cause(Symptom symptom, const Frames& frames) {
  const auto* found = std::ranges::find_if(
      kCauses, [&](const Cause& cause) { return cause.symptom == symptom && cause.shows_in(frames); });
  return found == kCauses.end() ? nullptr : found;
}

void tell_cause(const Cause* cause, Finding& finding) {
  if (cause == nullptr) return;
  finding.cause = cause->name;
  finding.message.append(". ").append(cause->advice);
}

}  // namespace livebytes
