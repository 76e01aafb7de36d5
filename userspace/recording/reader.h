// Reads one moment of a recording, with the history that led to it.
#pragma once

#include "base/error.h"
#include "model/history.h"

namespace livebytes {

struct Moment {
  enum class Kind : std::uint8_t { kEnd, kPeak, kTime };
  Kind kind = Kind::kEnd;
  Duration time{};  // means the last snapshot at or before it, or else the first
};

// "end", "peak" or a time from the start of the trace.
Result<Moment> parse_moment(std::string_view text);

// Whose peak is meant.
struct Focus {
  std::optional<View> view;  // unset for the first that was traced
  std::vector<int> pids;     // empty for all
};

// What could not be read is among the snapshot's warnings. The RSS accounts, and which processes are past, are left
// for the caller to work out.
Result<Snapshot> read_recording(const std::string& path, const Moment& moment, const Focus& focus = {});

}  // namespace livebytes
