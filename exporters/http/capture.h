// Traces or inspects one target for a client, in a second livebytes, and answers with its recording.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "base/wakeup.h"
#include "exporters/http/message.h"
#include "model/owner.h"

namespace livebytes {

// It names the running program even after an upgrade has replaced the file.
inline constexpr const char* kCaptureProgram = "/proc/self/exe";

enum class CaptureKind : std::uint8_t { kTrace, kInspect };

struct CaptureOptions {
  std::string folder;  // where the recording is made; empty if captures are off
  Duration longest = std::chrono::minutes(1);
  std::vector<std::string> trace_flags, inspect_flags;  // those of serve that a capture has too
  // Whether its pid still belongs to it, as a snapshot can be seconds old.
  std::function<bool(const Process&)> still_runs;
};

Status check_capture_folder(const std::string& folder);

// Any thread may use it.
class Captures {
 public:
  // Returns when the capture is over, or the client has left.
  Response answer(const Request& request, CaptureKind kind, const Process& target, const CaptureOptions& options);
  // Ends the one that runs, and every later one.
  void stop() const { stop_.notify(); }

 private:
  std::atomic_flag is_busy_;
  Wakeup stop_;
};

}  // namespace livebytes
