#include "model/names.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"

namespace livebytes {
namespace {

struct RoleRule {
  std::string_view pattern;  // a folded name, or with a final * the start of one
  FrameRole role;
};

// The first match decides.
constexpr std::array kRoleRules{
    RoleRule{"malloc", FrameRole::kAllocator},
    RoleRule{"calloc", FrameRole::kAllocator},
    RoleRule{"realloc", FrameRole::kAllocator},
    RoleRule{"reallocarray", FrameRole::kAllocator},
    RoleRule{"posix_memalign", FrameRole::kAllocator},
    RoleRule{"aligned_alloc", FrameRole::kAllocator},
    RoleRule{"memalign", FrameRole::kAllocator},
    RoleRule{"valloc", FrameRole::kAllocator},
    RoleRule{"pvalloc", FrameRole::kAllocator},
    RoleRule{"operator new*", FrameRole::kAllocator},
    RoleRule{"std::allocator*", FrameRole::kAllocator},
    RoleRule{"std::__new_allocator*", FrameRole::kAllocator},
    RoleRule{"std::__1::allocator*", FrameRole::kAllocator},
    RoleRule{"std::__1::__libcpp_allocate*", FrameRole::kAllocator},
    RoleRule{"std::__1::__libcpp_operator_new*", FrameRole::kAllocator},
    RoleRule{"__gnu_cxx::new_allocator*", FrameRole::kAllocator},
    RoleRule{"__gnu_cxx::__alloc_traits*", FrameRole::kAllocator},
    RoleRule{"__rust_*", FrameRole::kAllocator},
    RoleRule{"__rdl_*", FrameRole::kAllocator},
    RoleRule{"__rustc*", FrameRole::kAllocator},
    RoleRule{"runtime.mallocgc*", FrameRole::kAllocator},
    RoleRule{"runtime.newobject", FrameRole::kAllocator},
    RoleRule{"runtime.makeslice", FrameRole::kAllocator},
    RoleRule{"zmalloc*", FrameRole::kWrapper},
    RoleRule{"zcalloc*", FrameRole::kWrapper},
    RoleRule{"zrealloc*", FrameRole::kWrapper},
    RoleRule{"ztry*", FrameRole::kWrapper},
    RoleRule{"xmalloc", FrameRole::kWrapper},
    RoleRule{"xcalloc", FrameRole::kWrapper},
    RoleRule{"xrealloc", FrameRole::kWrapper},
    RoleRule{"xstrdup", FrameRole::kWrapper},
    RoleRule{"palloc*", FrameRole::kWrapper},
    RoleRule{"repalloc*", FrameRole::kWrapper},
    RoleRule{"pstrdup", FrameRole::kWrapper},
    RoleRule{"MemoryContextAlloc*", FrameRole::kWrapper},
    RoleRule{"MemoryContextStrdup", FrameRole::kWrapper},
    RoleRule{"AllocSet*", FrameRole::kWrapper},
    RoleRule{"Perl_safesys*", FrameRole::kWrapper},
    RoleRule{"_start", FrameRole::kStartUp},
    RoleRule{"start_main*", FrameRole::kStartUp},
    RoleRule{"start_call_main", FrameRole::kStartUp},
    RoleRule{"start_thread", FrameRole::kStartUp},
    RoleRule{"thread_start", FrameRole::kStartUp},
    RoleRule{"clone", FrameRole::kStartUp},
    RoleRule{"clone3", FrameRole::kStartUp},
    RoleRule{"execute_native_thread_routine", FrameRole::kStartUp},
    RoleRule{"runtime.main", FrameRole::kStartUp},
    RoleRule{"runtime.goexit", FrameRole::kStartUp},
    RoleRule{"std::*", FrameRole::kStandardLibrary},
    RoleRule{"__gnu_cxx::*", FrameRole::kStandardLibrary},
};

// glibc has many names for one function: __GI___libc_malloc is malloc.
std::string_view without_libc_prefixes(std::string_view name) {
  for (const std::string_view prefix : {"__GI_", "__libc_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name.starts_with("__clone") || name == "__posix_memalign" ? name.substr(2) : name;
}

// Rust names a method by its type and trait: "<alloc::vec::Vec<T> as Clone>::clone". Where the type is a primitive or
// a parameter, as in "<u8 as alloc::vec::SpecFromElem>::from_elem", the trait tells whose it is.
std::string_view without_rust_brackets(std::string_view name) {
  constexpr std::string_view kAs = " as ";
  if (!name.starts_with('<')) return name;
  const std::size_t as = name.find(kAs);
  if (as != std::string_view::npos && name.find("::") > as) return name.substr(as + kAs.size());
  for (const std::string_view prefix : {"<", "&", "mut ", "dyn "}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name;
}

// C++ programs have namespaces of these names too, but their symbols end in parameters.
bool is_in_rusts_library(const Frame& frame, std::string_view name) {
  const std::string_view function = frame.function;
  const bool has_parameters = function.find('(') != std::string_view::npos && !function.starts_with('<');
  return (frame.file.empty() ? !has_parameters : frame.file.ends_with(".rs")) &&
         (name.starts_with("alloc::") || name.starts_with("core::") || name.starts_with("hashbrown::"));
}

FrameRole role_of(const Frame& frame, std::string_view folded) {
  const std::string_view name = without_rust_brackets(without_libc_prefixes(folded));
  if (is_in_rusts_library(frame, name)) return FrameRole::kStandardLibrary;
  for (const auto& [pattern, role] : kRoleRules) {
    if (pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern) return role;
  }
  return FrameRole::kProgram;
}

FrameRole role_in_kernel(std::string_view name) {
  const bool allocates =
      contains_any(name, {"kmalloc", "kzalloc", "kcalloc", "kvmalloc", "krealloc", "kmemdup", "kstrdup",
                          "kmem_cache_alloc", "vmalloc", "vzalloc", "pcpu_alloc", "alloc_percpu", "alloc_frozen_pages",
                          "get_free_pages", "get_zeroed_page"});
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return allocates || name.starts_with("alloc_pages") || name.starts_with("folio_alloc_noprof") || name == "folio_alloc"
             ? FrameRole::kAllocator
             : FrameRole::kProgram;
}

FrameName name_frame(const Frame& frame) {
  const bool users = authorship_of(frame) == Authorship::kUser;
  if (frame.function.empty()) {
    const std::string module = frame.module ? printable(frame.module->name) + "+" : "";
    return {.text = fmt::format("{}{:#x}", module, frame.address), .own = users && frame.module};
  }
  const std::string folded = language_of(frame).short_name(frame.function);
  const FrameRole role = frame.language == Language::kNative || frame.language == Language::kGo ? role_of(frame, folded)
                         : is_in_kernel(frame)                                                  ? role_in_kernel(folded)
                                                                                                : FrameRole::kProgram;
  return {.text = printable(folded), .role = role, .own = users && role == FrameRole::kProgram};
}

// Without debug symbols, the functions of libc that start a thread have no names.
bool is_unnamed_in_libc(const Frame& frame) { return frame.function.empty() && is_in_libc(frame); }

bool looks_like_wrapper(std::string_view name) {
  return name.find("alloc") != std::string_view::npos || name.find("Alloc") != std::string_view::npos;
}

}  // namespace

const FrameName& FrameNames::of(const FrameRef& frame) {
  const auto [entry, is_new] = names_.try_emplace(frame.get());
  if (is_new) entry->second = name_frame(*frame);
  return entry->second;
}

std::span<const FrameRef> FrameNames::own_frames(const Frames& frames) {
  std::size_t begin = 0;
  std::size_t end = frames.size();
  while (begin < end && of(frames[begin]).role == FrameRole::kAllocator) ++begin;
  // In a stripped program, the _start that calls __libc_start_main has no name.
  if (end - begin >= 2 && frames[end - 1]->function.empty() && of(frames[end - 2]).role == FrameRole::kStartUp) --end;
  while (end > begin && (of(frames[end - 1]).role == FrameRole::kStartUp || is_unnamed_in_libc(*frames[end - 1])))
    --end;
  if (begin == end) return frames;
  return std::span(frames).subspan(begin, end - begin);
}

std::string FrameNames::site(const Frames& frames) {
  constexpr std::size_t kFunctions = 3;
  constexpr std::size_t kFunctionWidth = 48;
  if (frames.empty()) return std::string(kLostStackFrame);
  // Generated code gets new addresses all the time.
  const auto lasting_text = [this](const FrameRef& frame) -> std::string_view {
    return frame->function.empty() && !frame->module && frame->address != 0 ? "[unnamed code]"
                                                                            : std::string_view(of(frame).text);
  };
  if (frames.size() > 1 && ends_in_holder(frames))
    return shorten(of(frames.front()).text, kFunctionWidth) + " < " + shorten(of(frames.back()).text, kFunctionWidth);

  std::string label;
  std::string_view last;
  std::size_t functions = 0;
  const FrameRef* blamed = blamed_frame(frames);
  for (const FrameRef& frame : own_frames(frames)) {
    if (blamed != nullptr &&
        (&frame < blamed || frame->language != (*blamed)->language || authorship_of(*frame) != authorship_of(**blamed)))
      continue;
    const FrameName& name = of(frame);
    const std::string_view text = lasting_text(frame);
    if (name.role != FrameRole::kProgram || text == last || is_unnamed_in_libc(*frame)) continue;
    // Programs such as SQLite send every allocation through the same few wrappers, which would fill the label.
    if (functions == 1 && looks_like_wrapper(last) && looks_like_wrapper(text)) continue;
    if (functions > 0) label += " < ";
    label += shorten(text, kFunctionWidth);
    last = text;
    if (++functions == kFunctions) break;
  }
  return functions > 0 ? label : shorten(lasting_text(frames.front()), kFunctionWidth);
}

}  // namespace livebytes
