// A program or library together with its separate debug files, all kept open so that names outlive the process.
#pragma once

#include <optional>

#include "elf/elf_file.h"

namespace livebytes {

struct Binary {
  std::string path;  // as the target sees it
  ElfFile file;
  std::optional<ElfFile> debug;  // or else the symbols of its .gnu_debugdata
  // What dwz moved out of the debug information, to share it among files.
  std::optional<ElfFile> shared_debug;
  // For split DWARF: its .dwp file, and the target's root, in which its .dwo files are sought once they are needed.
  std::optional<ElfFile> package;
  UniqueFd root;
  // Why debug files that were found are not used.
  std::vector<Error> debug_problems;

  [[nodiscard]] const ElfFile& debug_or_file() const { return debug ? *debug : file; }
  [[nodiscard]] std::string folder() const { return path.substr(0, path.rfind('/') + 1); }
};

inline constexpr const char* kDebugFolder = "/usr/lib/debug";
inline constexpr std::uint64_t kMaxMiniDebugBytes = 128 << 20;

// Also finds the section by the name that it has if compressed in the old way, as .zdebug_info.
const Section* debug_section(const ElfFile& file, std::string_view name);
inline bool has_dwarf(const ElfFile& file) { return debug_section(file, ".debug_info") != nullptr; }

// Whether the text can be used as one in a path or a request.
bool is_build_id(std::string_view text);
// Where a debug file lies within a folder such as kDebugFolder.
std::string build_id_path(const std::string& build_id);

// Of the file that dwz made for this one to share; empty if there is none.
std::string shared_debug_id(const ElfFile& debug);

Result<ElfFile> open_elf(const std::string& root, const std::string& path);

// Looks for debug files as gdb does, inside the target's `root`, and by build id on this side of it too.
Result<Binary> open_binary(UniqueFd file, const std::string& path, const std::string& root);

}  // namespace livebytes
