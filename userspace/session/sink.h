// Something that takes snapshots: the screen, a file, the HTTP server.
#pragma once

#include <memory>

#include "model/snapshot.h"

namespace livebytes {

using SnapshotRef = std::shared_ptr<const Snapshot>;

class SnapshotSink {
 public:
  // A sink that can wait for anything is called on a thread of its own, so that it never holds up the session.
  enum class WaitsFor : std::uint8_t {
    kNothing,
    kDisk,    // the session does not end without it
    kReader,  // who may never read, so after a signal the session waits only while they do
  };

  virtual ~SnapshotSink() = default;

  [[nodiscard]] virtual WaitsFor waits_for() const = 0;

  // Each snapshot but the last.
  virtual void take(const SnapshotRef& snapshot) = 0;
  // Returns whether all was written. It logs its own errors.
  virtual bool finish(const SnapshotRef& last) = 0;
  // Comes before the snapshot that took the place of others while the sink was busy.
  virtual void note_skipped(std::uint64_t /*snapshots*/) {}

  // For a sink with a thread: `handle_input` is called when this is readable, and ten times a second if it is set.
  [[nodiscard]] virtual int input_fd() const { return -1; }
  virtual void handle_input() {}

  // Called on the session's thread. Set while it waits for its reader: when that last took something.
  [[nodiscard]] virtual std::optional<Duration> waiting_since() const { return std::nullopt; }
  // Called on the session's thread, as it ends without a sink whose own thread may be stuck in a write.
  virtual void abandon() {}
};

}  // namespace livebytes
