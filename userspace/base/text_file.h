// Files that people type, read the same however they were saved.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace livebytes {

inline constexpr std::size_t kMaxTypedFileBytes = 1 << 20;

struct TypedLine {
  int number = 0;
  std::string text;
};

// The trimmed lines that are neither empty nor comments. Takes UTF-8 or UTF-16, a BOM, and any line ending.
Result<std::vector<TypedLine>> typed_lines(std::string_view bytes);

// What comes before the first "#" that follows a space, trimmed.
std::string_view without_comment(std::string_view text);

}  // namespace livebytes
