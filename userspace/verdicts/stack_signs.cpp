#include "verdicts/stack_signs.h"

#include <algorithm>

#include "base/text.h"

namespace livebytes {

bool passes_through(std::span<const FrameRef> frames, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      frames, [&](const FrameRef& frame) { return !is_managed(*frame) && contains_any(frame->function, parts); });
}

bool is_named_like_an_allocator(const Frame& frame) {
  return contains_any(lowercase(frame.function), {"alloc", "arena", "slab", "heap"});
}

bool is_in_interpreter(const Frame& frame) { return is_managed(frame) || (frame.module && frame.module->interpreter); }

const Frame* caller_of_system_libraries(const Frames& frames) {
  const auto found = std::ranges::find_if(frames, [](const FrameRef& frame) { return !is_in_system_library(*frame); });
  return found == frames.end() ? nullptr : found->get();
}

bool starts_a_thread(const Frames& frames) {
  constexpr std::size_t kDeepest = 8;
  return passes_through(std::span(frames).first(std::min(frames.size(), kDeepest)), {"pthread_create"});
}

std::string_view collecting_runtime_of(const Frames& frames) {
  for (const FrameRef& frame : frames) {
    if (frame->module && frame->module->name.starts_with("libjvm")) return info_of(Runtime::kJvm).title;
    if (frame->function.starts_with("v8::") || frame->function.starts_with("Builtins_"))
      return info_of(Runtime::kV8).title;
    if (frame->language == Language::kGo || (!is_managed(*frame) && frame->function.starts_with("runtime.")))
      return info_of(Runtime::kGo).title;
  }
  return "";
}

bool serves_the_page_cache(const Stack& row) {
  return row.view == View::kKernel &&
         passes_through(*row.frames, {"add_to_page_cache", "filemap_add_folio", "alloc_buffer_head", "write_begin",
                                      "readahead", "_ra_", "iomap_file_buffered_write", "iomap_write_iter"});
}

bool is_python_arena(const Stack& row) {
  const Frame* mapper = caller_of_system_libraries(*row.frames);
  if (mapper == nullptr) return false;
  if (mapper->function == kArenaFrame) return true;
  const std::uint64_t size = row.allocated_bytes / std::max<std::uint64_t>(row.allocated_count, 1);
  return row.view == View::kMapped && is_in_interpreter(*mapper) && (size == 256 << 10 || size == 1 << 20);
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
    return frame->function.empty() || is_named_like_an_allocator(*frame);
  });
}

}  // namespace livebytes
