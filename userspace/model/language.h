// The languages that a frame can be in, and the rules by which each one's frames are shown.
#pragma once

#include <string>

#include "base/enum_table.h"
#include "model/frame.h"

namespace livebytes {

// Whose code a frame is.
enum class Authorship : std::uint8_t {
  kUser,
  kInterpreter,  // the runtime's own native code
  kFramework,    // installed packages and libraries, and the language's standard library
};

// libc, the loader, and the libraries that compilers link with.
bool is_in_system_library(const Frame& frame);

Authorship native_authorship(const Frame& frame);
Authorship python_authorship(const Frame& frame);
Authorship go_authorship(const Frame& frame);
Authorship java_authorship(const Frame& frame);
Authorship javascript_authorship(const Frame& frame);
inline Authorship users_authorship(const Frame& /*frame*/) { return Authorship::kUser; }
inline Authorship kernels_authorship(const Frame& /*frame*/) { return Authorship::kFramework; }

// A demangled name without its return type, template arguments and parameters: "std::vector<>::push_back".
// A name that cannot be parsed comes back as it is.
std::string fold_name(std::string_view function);
// "http.(*conn).serve" of "net/http.(*conn).serve".
std::string without_import_path(std::string_view function);
inline std::string whole_name(std::string_view function) { return std::string(function); }

struct LanguageInfo {
  Language value;
  std::string_view name;
  bool managed;  // a runtime runs it, so its frames say more of the program than the native ones around them
  Authorship (&authorship)(const Frame&);
  std::string (&short_name)(std::string_view function);
};

inline constexpr std::array kLanguages{
    LanguageInfo{Language::kNative, "native", false, native_authorship, fold_name},
    LanguageInfo{Language::kPython, "python", true, python_authorship, whole_name},
    LanguageInfo{Language::kType, "type", false, users_authorship, whole_name},
    LanguageInfo{Language::kHolder, "holder", false, users_authorship, whole_name},
    LanguageInfo{Language::kKernel, "kernel", false, kernels_authorship, whole_name},
    LanguageInfo{Language::kGo, "go", false, go_authorship, without_import_path},
    LanguageInfo{Language::kJava, "java", true, java_authorship, whole_name},
    LanguageInfo{Language::kJavaScript, "javascript", true, javascript_authorship, whole_name},
};
static_assert(covers_its_enum(kLanguages));

inline const LanguageInfo& language_of(const Frame& frame) {
  return kLanguages.at(static_cast<std::size_t>(frame.language));
}
inline bool is_managed(const Frame& frame) { return language_of(frame).managed; }
inline bool is_in_kernel(const Frame& frame) { return frame.language == Language::kKernel; }
inline Authorship authorship_of(const Frame& frame) { return language_of(frame).authorship(frame); }

}  // namespace livebytes
