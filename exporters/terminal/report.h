// The report that people read in a terminal.
#pragma once

#include <cstddef>
#include <string>

#include "model/snapshot.h"

namespace livebytes {

enum class ObjectsBy : std::uint8_t { kHolder, kType, kSize };
// In the same order.
inline constexpr std::array kObjectsByNames{"holder", "type", "size"};

struct TerminalOptions {
  std::size_t top = 10;  // stacks shown for each view
  bool color = false;
  std::size_t width = 0;    // the columns that frames are cut to; 0 leaves them whole
  bool all_frames = false;  // hides and collapses no frame
  bool by_count = false;    // stacks with most blocks come first
  ObjectsBy objects_by = ObjectsBy::kHolder;
};

// Shows the change since `previous`, unless that is null.
std::string render_report(const Snapshot& now, const Snapshot* previous, const TerminalOptions& options);

}  // namespace livebytes
