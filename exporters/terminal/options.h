// What the flags and the terminal decide about a report.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace livebytes {

enum class ObjectsBy : std::uint8_t { kHolder, kType, kSize };
// In the same order.
inline constexpr std::array kObjectsByNames{"holder", "type", "size"};

struct TerminalOptions {
  std::optional<std::size_t> top;  // rows in each table. With more than the default, a summary may take several screens
  bool color = false;
  std::size_t width = 0;                // the terminal's columns; 0 if it is none
  bool all_frames = false;              // hides and collapses no frame; only with `plain`
  bool by_count = false;                // stacks with most blocks come first
  std::optional<ObjectsBy> objects_by;  // if it is set, a summary's table is the objects view
  bool plain = false;                   // full tables in place of a summary
  std::vector<std::string> recordings;  // for suggested commands to read

  [[nodiscard]] std::size_t rows() const { return top.value_or(10); }
};

}  // namespace livebytes
