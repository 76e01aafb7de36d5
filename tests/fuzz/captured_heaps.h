// The cores in tests/fixtures/heaps, which scripts/capture-heap makes of a program whose heap is known.
#pragma once

#include <array>
#include <map>

#include "census/core_census.h"

namespace livebytes::fuzz {

struct CapturedHeap {
  using Page = std::array<std::uint64_t, kPageBytes / kWordBytes>;

  std::string name;
  std::map<std::uint64_t, Page> pages;  // of the file, by offset, but for those that are all zeros
  std::uint64_t file_bytes = 0;
  std::map<std::string, double> said;  // by the program

  // Its program and libraries are not found, so it needs none of this machine's.
  [[nodiscard]] Result<std::unique_ptr<CoreFile>> open() const;
};

// In order of name.
const std::vector<CapturedHeap>& captured_heaps();

}  // namespace livebytes::fuzz
