// Reads a process's Python modules.
#pragma once

#include "python_heap/dictionaries.h"

namespace livebytes {

struct ModuleObject {
  std::string name;
  std::vector<std::uint64_t> parts;  // itself, its dictionary and that one's table
  std::vector<Entry> globals;
  bool is_users = false;  // it is neither in the standard library nor installed
  bool is_running_script = false;
};

// In order of import, so that each comes before those that import from it, and __main__ last.
std::vector<ModuleObject> read_modules(ObjectReader& reader, std::span<const std::uint64_t> addresses);

bool is_users_file(const std::string& path);

}  // namespace livebytes
