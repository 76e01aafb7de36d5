// Pushes a snapshot to each store at intervals, and the last one. A store that is slow holds up nothing else.
#pragma once

#include "base/wakeup.h"
#include "exporters/push/options.h"
#include "session/sink.h"

namespace livebytes {

class PushSink : public SnapshotSink {
 public:
  // `usual` is the view of the other outputs.
  PushSink(PushOptions options, View usual);
  PushSink(const PushSink&) = delete;
  PushSink& operator=(const PushSink&) = delete;
  ~PushSink() override;

  // It has a thread for each store, since the session would wait without end for one of its own.
  [[nodiscard]] WaitsFor waits_for() const override { return WaitsFor::kNothing; }
  void take(const SnapshotRef& snapshot) override;
  // Waits a few seconds at most. Fails if a store has never taken a profile, or a view is not traced.
  bool finish(const SnapshotRef& last) override;

 private:
  class Courier;

  ViewSet views_of(const Snapshot& snapshot);

  PushOptions options_;
  View usual_;
  Wakeup cancel_;
  std::vector<std::unique_ptr<Courier>> couriers_;
  std::optional<Duration> next_push_;  // from the start of the trace; unset before the first
  ViewSet untraced_;
};

}  // namespace livebytes
