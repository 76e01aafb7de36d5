// Tells the user's part of a Python program's stack from the interpreter's and the frameworks'.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/names.h"

namespace livebytes {
namespace {

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool is_installed(std::string_view path) { return holds(path, "/site-packages/") || holds(path, "/dist-packages/"); }

// "/usr/lib/python3.11/json/decoder.py", but not "/var/lib/python3-jobs/train.py".
bool is_in_standard_library(std::string_view path) {
  for (const std::string_view folder : {"/lib/python3", "/lib64/python3"}) {
    const std::size_t at = path.rfind(folder);
    if (at == std::string_view::npos) continue;
    const std::size_t end = path.find_first_not_of("0123456789.t", at + folder.size());
    if (end != std::string_view::npos && (path[end] == '/' || path.substr(end).starts_with("zip/"))) return true;
  }
  return path.starts_with("<frozen ");
}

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

}  // namespace

FrameOwner owner_of(const Frame& frame) {
  if (frame.kind == FrameKind::kPython) {
    const bool library = frame.file.empty() || is_installed(frame.file) || is_in_standard_library(frame.file);
    return library ? FrameOwner::kFramework : FrameOwner::kUser;
  }
  if (!frame.module) return FrameOwner::kUser;
  const Module& module = *frame.module;
  if (module.name.starts_with("libtorch") || module.name.starts_with("libc10") || is_installed(module.path)) {
    return FrameOwner::kFramework;
  }
  // ctypes calls through libffi.
  const bool interpreter =
      module.interpreter || is_in_standard_library(module.path) || module.name.starts_with("libffi.");
  return interpreter ? FrameOwner::kInterpreter : FrameOwner::kUser;
}

const Frame* user_frame(const Frames& frames) {
  const Frame* innermost = nullptr;
  for (const FrameRef& frame : frames) {
    if (frame->kind != FrameKind::kPython) continue;
    if (owner_of(*frame) == FrameOwner::kUser) return frame.get();
    if (innermost == nullptr) innermost = frame.get();
  }
  return innermost;
}

std::string source_place(const Frame& frame) {
  if (frame.file.empty()) return "";
  return printable(base_name(frame.file)) + (frame.line == 0 ? "" : fmt::format(":{}", frame.line));
}

std::string FrameNames::callee(std::span<const FrameRef> called) {
  // Going outwards, each kind ends up with its outermost. The first kind that has one is the best.
  std::string_view python;
  std::string_view torch;
  std::string_view native;
  for (const FrameRef& frame : called) {
    if (frame->function.empty()) continue;
    const FrameName& name = of(frame);
    if (frame->kind == FrameKind::kPython) {
      if (is_public(name.text)) python = name.text;
    } else if (!torch_operator(name.text).empty()) {
      torch = torch_operator(name.text);
    } else if (name.role == FrameRole::kProgram && owner_of(*frame) != FrameOwner::kInterpreter) {
      native = name.text;
    }
  }
  for (const std::string_view name : std::array{python, torch, native}) {
    if (!name.empty()) return std::string(name);
  }
  return "";
}

std::string FrameNames::python_headline(const Frames& frames) {
  const Frame* user = user_frame(frames);
  if (user == nullptr) return "";
  const auto at =
      std::find_if(frames.begin(), frames.end(), [&](const FrameRef& frame) { return frame.get() == user; });
  const std::string place = user->file.empty() ? of(*at).text : source_place(*user);
  const std::string called = callee(std::span(frames).first(at - frames.begin()));
  return called.empty() ? place : place + " → " + called;
}

}  // namespace livebytes
