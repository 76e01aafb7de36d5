#include "model/language.h"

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

}  // namespace

Authorship python_authorship(const Frame& frame) {
  const bool library = frame.file.empty() || is_installed(frame.file) || is_in_standard_library(frame.file);
  return library ? Authorship::kFramework : Authorship::kUser;
}

Authorship native_authorship(const Frame& frame) {
  if (!frame.module) return Authorship::kUser;
  const Module& module = *frame.module;
  if (module.name.starts_with("libtorch") || module.name.starts_with("libc10") || is_installed(module.path)) {
    return Authorship::kFramework;
  }
  // ctypes calls through libffi.
  const bool interpreter =
      module.interpreter || is_in_standard_library(module.path) || module.name.starts_with("libffi.");
  return interpreter ? Authorship::kInterpreter : Authorship::kUser;
}

}  // namespace livebytes
