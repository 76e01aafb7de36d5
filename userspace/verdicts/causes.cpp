#include "verdicts/causes.h"

#include <algorithm>

#include "base/text.h"

namespace livebytes {
namespace {

using Parts = std::initializer_list<std::string_view>;

bool passes_through(std::span<const FrameRef> frames, Parts parts) {
  return std::ranges::any_of(
      frames, [&](const FrameRef& frame) { return !is_managed(*frame) && contains_any(frame->function, parts); });
}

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

bool starts_a_thread(const Frames& frames) {
  constexpr std::size_t kDeepest = 8;
  return passes_through(std::span(frames).first(std::min(frames.size(), kDeepest)), {"pthread_create"});
}

std::string_view collecting_runtime_of(const Frames& frames) {
  for (const FrameRef& frame : frames) {
    if (frame->module && frame->module->name.starts_with("libjvm")) return "the JVM";
    if (frame->function.starts_with("v8::") || frame->function.starts_with("Builtins_")) return "V8";
    if (frame->language == Language::kGo || (!is_managed(*frame) && frame->function.starts_with("runtime.")))
      return "Go";
  }
  return "";
}

bool serves_the_page_cache(const Stack& row) {
  return row.view == View::kKernel &&
         passes_through(*row.frames, {"add_to_page_cache", "filemap_add_folio", "alloc_buffer_head", "write_begin",
                                      "readahead", "_ra_", "iomap_file_buffered_write", "iomap_write_iter"});
}

bool is_python_arena(const Stack& row) {
  const auto mapper =
      std::ranges::find_if(*row.frames, [](const FrameRef& frame) { return !is_in_system_library(*frame); });
  if (mapper == row.frames->end()) return false;
  if ((*mapper)->function == kArenaFrame) return true;
  const bool in_interpreter = is_managed(**mapper) || ((*mapper)->module && (*mapper)->module->interpreter);
  const std::uint64_t size = row.allocated_bytes / std::max<std::uint64_t>(row.allocated_count, 1);
  return row.view == View::kMapped && in_interpreter && (size == 256 << 10 || size == 1 << 20);
}

bool refills_a_pool(const Stack& row, FrameNames& names) {
  if (row.view != View::kMapped && row.view != View::kDevice && row.view != View::kPinned) return false;
  if (is_python_arena(row) || !collecting_runtime_of(*row.frames).empty()) return true;
  const FrameRef* blamed = names.blamed_frame(*row.frames);
  const std::span called(row.frames->data(), blamed ? blamed : row.frames->data());
  return std::ranges::any_of(called, [&](const FrameRef& frame) {
    if (frame->module && frame->module->name.starts_with("libc10_")) return true;
    if (row.view != View::kMapped) return contains_any(frame->function, {"CachingAllocator", "CachingHostAllocator"});
    if (is_in_system_library(*frame) || is_managed(*frame) || authorship_of(*frame) == Authorship::kInterpreter)
      return false;
    return frame->function.empty() || contains_any(lowercase(frame->function), {"alloc", "arena", "slab", "heap"});
  });
}

}  // namespace livebytes
