#include "model/language.h"

#include <algorithm>

#include "base/text.h"

namespace livebytes {
namespace {

bool is_installed(std::string_view path) { return contains_any(path, {"/site-packages/", "/dist-packages/"}); }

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

// A program is the user's wherever it lies. A shared library is not, if it lies where packages put theirs.
bool is_installed_library(const Module& module) {
  constexpr std::string_view kFolders[] = {"/lib/",          "/lib64/",         "/usr/lib",
                                           "/usr/local/lib", "/usr/local/cuda", "/usr/local/Ascend/",
                                           "/opt/rocm",      "/opt/intel/",     "/nix/store/"};
  const std::string_view path = module.path;
  const bool in_conda =
      contains(path, "/lib/") && contains_any(path, {"conda/", "conda3/", "mamba/", "mambaforge/", "miniforge3/"});
  return contains(module.name, ".so") &&
         (in_conda || std::ranges::any_of(kFolders, [&](std::string_view folder) { return path.starts_with(folder); }));
}

// Templates, crates and inline functions are compiled into the program that uses them.
bool is_installed_source(std::string_view file) {
  return file.starts_with("/usr/include/") || file.starts_with("/rustc/") || file.starts_with("/rust/deps/") ||
         contains_any(file, {"/include/c++/", "/cargo/registry/", "/.cargo/registry/", "/go/pkg/mod/"}) ||
         is_installed(file);
}

}  // namespace

bool is_in_system_library(const Frame& frame) {
  constexpr std::string_view kNames[] = {"ld-", "libc.", "libc-", "libpthread", "libstdc++", "libc++", "libgcc_s"};
  return frame.module &&
         std::ranges::any_of(kNames, [&](std::string_view name) { return frame.module->name.starts_with(name); });
}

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
  if (interpreter) return Authorship::kInterpreter;
  const bool library = is_in_system_library(frame) || is_installed_library(module) || is_installed_source(frame.file);
  return library ? Authorship::kFramework : Authorship::kUser;
}

}  // namespace livebytes
