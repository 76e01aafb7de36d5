// Writes a trace to a recording, a snapshot at a time.
#pragma once

#include "base/error.h"
#include "model/snapshot.h"

namespace livebytes {

bool is_recording_path(const std::string& path);

// Of the file that a writer leaves if it is killed in mid-commit. The recording cannot be read whole without it.
inline constexpr const char* kJournalEnding = "-journal";

inline constexpr std::uint64_t kMaxRecordingBytes = 8ULL << 30;

struct RecorderOptions {
  std::uint64_t max_bytes = 256 << 20;
  bool replace = false;
};

// Tells whether Recorder::create can be expected to work, and changes nothing.
Status check_recording_path(const std::string& path, const RecorderOptions& options);

class Recorder {
 public:
  static Result<std::unique_ptr<Recorder>> create(const std::string& path, const RecorderOptions& options);
  virtual ~Recorder() = default;

  // All of it or nothing. After a failure, a later snapshot can still be added.
  virtual Status add(const Snapshot& snapshot) = 0;
  // Whether the snapshots that are never dropped exceed the cap by themselves.
  [[nodiscard]] virtual bool over_cap() const = 0;
};

}  // namespace livebytes
