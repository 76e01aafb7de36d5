// Source lines and inlined functions, from DWARF.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "elf/binary.h"
#include "elf/source_place.h"

namespace livebytes {

class DebugInfo {
 public:
  // Null if the binary has none. The binary must outlive the result.
  static std::unique_ptr<DebugInfo> open(const Binary& binary);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo();

  // The innermost inlined function first; the last is the function that holds the code. Empty if unknown.
  std::vector<SourcePlace> places_at(std::uint64_t address);
  // The first reason for which places are, or were, missing.
  [[nodiscard]] const std::optional<Error>& problem() const;

 private:
  class State;
  explicit DebugInfo(const Binary& binary);

  std::unique_ptr<State> state_;
};

}  // namespace livebytes
