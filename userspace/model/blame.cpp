// Picks the frame of a stack that a reader should look at, and the library call that it made.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/names.h"

namespace livebytes {
namespace {

// "Linear.forward", but not "Module._call_impl" or "<listcomp>".
bool is_public(std::string_view qualified_name) {
  const std::string_view name = qualified_name.substr(qualified_name.rfind('.') + 1);
  return !name.empty() && !name.starts_with('_') && !name.starts_with('<');
}

// "clone" of "at::_ops::clone::call"; empty for any other function.
std::string_view torch_operator(std::string_view function) {
  constexpr std::string_view kBefore = "at::_ops::";
  constexpr std::string_view kAfter = "::call";
  if (!function.starts_with(kBefore)) return {};
  function.remove_prefix(kBefore.size());
  return function.ends_with(kAfter) ? function.substr(0, function.size() - kAfter.size()) : std::string_view();
}

// The C function that cgo generates for each call lies in the user's program, and stripping takes its name.
bool is_cgo_stub(const FrameRef& frame, const Frames& frames) {
  return frame->function.starts_with("_cgo_") ||
         (frame->function.empty() && &frame != &frames.back() && (&frame)[1]->function == "runtime.asmcgocall");
}

}  // namespace

const Frame* user_frame(const Frames& frames) {
  const Frame* innermost = nullptr;
  for (const FrameRef& frame : frames) {
    if (!is_managed(*frame)) continue;
    if (authorship_of(*frame) == Authorship::kUser) return frame.get();
    if (innermost == nullptr) innermost = frame.get();
  }
  return innermost;
}

std::string source_place(const Frame& frame) {
  if (frame.file.empty()) return "";
  return printable(base_name(frame.file)) + (frame.line == 0 ? "" : fmt::format(":{}", frame.line));
}

const FrameRef* FrameNames::blamed_frame(const Frames& frames) {
  if (const Frame* user = user_frame(frames)) return &*std::ranges::find(frames, user, &FrameRef::get);
  std::span<const FrameRef> rest = own_frames(frames);
  // In a stripped program, what a wrapper calls has no name to know it by.
  for (std::size_t index = rest.size(); index-- > 0;) {
    if (of(rest[index]).role != FrameRole::kWrapper) continue;
    rest = rest.subspan(index);
    break;
  }
  auto found =
      std::ranges::find_if(rest, [&](const FrameRef& frame) { return of(frame).own && !is_cgo_stub(frame, frames); });
  for (const bool in_kernel : {false, true}) {
    if (found != rest.end()) break;
    found = std::ranges::find_if(rest, [&](const FrameRef& frame) {
      return of(frame).role == FrameRole::kProgram && !is_in_system_library(*frame) &&
             is_in_kernel(*frame) == in_kernel;
    });
  }
  return found == rest.end() ? nullptr : &*found;
}

const FrameRef& FrameNames::leading_frame(const Frames& frames) {
  const FrameRef* blamed = blamed_frame(frames);
  return blamed ? *blamed : own_frames(frames).front();
}

std::string FrameNames::line(const Frames& frames) {
  const FrameRef* frame = blamed_frame(frames);
  // Its callers change whenever a compiler inlines or replaces them.
  const bool is_generated = frame && is_managed(**frame) && (*frame)->language != Language::kPython;
  if (is_generated && (*frame)->file.empty()) return site({*frame});
  if (frame == nullptr || (*frame)->file.empty()) return site(frames);
  const std::string place = source_place(**frame);
  return (*frame)->language == Language::kPython ? place : of(*frame).text + " (" + place + ")";
}

std::string FrameNames::callers(const Frames& frames) {
  const std::string whole = site(frames);
  if (whole == line(frames)) return "";
  // Only a Python line lacks its function.
  if (const Frame* user = user_frame(frames); user && user->language == Language::kPython) return "in " + whole;
  const std::size_t gap = whole.find(" < ");
  return gap == std::string::npos ? "" : whole.substr(gap + 1);
}

std::string FrameNames::callee(const Frames& frames) {
  const FrameRef* blamed = blamed_frame(frames);
  if (blamed == nullptr) return "";
  const std::span called(frames.data(), blamed);
  if (!is_managed(**blamed)) {
    if (called.empty() || called.back()->function.empty()) return "";
    const FrameName& name = of(called.back());
    // Such as one of the many forms of memset.
    const bool is_internal = name.text.starts_with("__");
    return name.role == FrameRole::kAllocator || is_internal ? "" : name.text;
  }

  // Going outwards, each kind ends up with its outermost. The first kind that has one is the best.
  std::string_view python;
  std::string_view torch;
  std::string_view native;
  for (const FrameRef& frame : called) {
    if (frame->function.empty() || is_in_kernel(*frame)) continue;
    const FrameName& name = of(frame);
    if (is_managed(*frame)) {
      if (is_public(name.text)) python = name.text;
    } else if (!torch_operator(name.text).empty()) {
      torch = torch_operator(name.text);
    } else if (name.role == FrameRole::kProgram && authorship_of(*frame) != Authorship::kInterpreter) {
      native = name.text;
    }
  }
  for (const std::string_view name : std::array{python, torch, native}) {
    if (!name.empty()) return std::string(name);
  }
  return "";
}

std::string FrameNames::managed_headline(const Frames& frames) {
  const Frame* user = user_frame(frames);
  if (user == nullptr) return "";
  const std::string place = user->file.empty() ? of(*blamed_frame(frames)).text : source_place(*user);
  const std::string called = callee(frames);
  return called.empty() ? place : place + " → " + called;
}

}  // namespace livebytes
