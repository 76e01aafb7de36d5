// Which Go built a binary.
#pragma once

#include "elf/elf_file.h"

namespace livebytes::golang {

// The releases whose runtime has been checked against its source: 1.19 to 1.26.
inline constexpr int kOldestRelease = 19;
inline constexpr int kNewestRelease = 26;

struct Version {
  std::string text;  // "go1.26.3", or empty if it cannot be read
  int release = 0;   // 26

  [[nodiscard]] bool is_known() const { return release >= kOldestRelease && release <= kNewestRelease; }
};

inline bool holds_go(const ElfFile& file) { return file.section(".go.buildinfo") != nullptr; }

Version version_of(const ElfFile& file);

}  // namespace livebytes::golang
