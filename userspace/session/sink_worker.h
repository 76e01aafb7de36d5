// Runs a sink on a thread of its own. While the sink is busy a few snapshots wait, and newer ones push older ones out.
#pragma once

#include <thread>

#include "session/sink.h"

namespace livebytes {

class SinkWorker {
 public:
  // Each can take hundreds of megabytes. For a reader only the latest waits.
  static constexpr std::size_t kMostWaiting = 4;

  explicit SinkWorker(std::unique_ptr<SnapshotSink> sink);
  SinkWorker(const SinkWorker&) = delete;
  SinkWorker& operator=(const SinkWorker&) = delete;
  ~SinkWorker();

  // One that is `irreplaceable` shows something that later ones may not, and is pushed out last.
  void offer(const SnapshotRef& snapshot, bool irreplaceable);
  void finish(const SnapshotRef& last);

  [[nodiscard]] bool waits_for_reader() const { return waits_for_ == SnapshotSink::WaitsFor::kReader; }
  // Stays readable once the sink has finished.
  [[nodiscard]] int done_fd() const;
  [[nodiscard]] bool failed() const;
  [[nodiscard]] std::optional<Duration> waiting_since() const;

 private:
  struct Mailbox;

  const SnapshotSink::WaitsFor waits_for_;
  std::shared_ptr<Mailbox> mailbox_;  // the thread keeps it, and the sink in it, if it is left behind
  std::thread thread_;
};

}  // namespace livebytes
