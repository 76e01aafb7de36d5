// The loop of every command that runs live: it takes snapshots from the sources and hands them to the sinks.
#pragma once

#include <deque>

#include "base/wakeup.h"
#include "session/sink_worker.h"
#include "session/snapshot_maker.h"

namespace livebytes {

struct SessionOptions {
  Duration interval = std::chrono::seconds(5);
  std::optional<Duration> duration;
  std::optional<Duration> history_length;
  bool outlives_targets = false;
  std::function<Duration()> clock = monotonic_now;  // gives each snapshot its time
  // Takes SIGHUP, which then ends the session only if this returns false.
  std::function<bool()> on_hangup;
};

class Session {
 public:
  // The signals must outlive it.
  Session(const SessionOptions& options, Epoch epoch, Sources sources, const Signals& signals);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { end_sources(); }

  // Sinks get each snapshot, and finish, in the order in which they were added.
  void add(std::unique_ptr<SnapshotSink> sink) { sinks_.emplace_back(std::move(sink)); }

  // Notifying it ends the session, from any thread.
  [[nodiscard]] const std::shared_ptr<Wakeup>& stop_request() const { return stop_request_; }

  // Until a signal, a stop request, the duration's end or the last target's. Then it stops the sources.
  // SIGTSTP pauses it if every source allows that. Otherwise it ends, and livebytes stops only in `close`.
  void run();

  // Hands the last snapshot to each sink, and waits for them all but those whose reader is not keeping up.
  SnapshotRef finish();
  // Ends the sources. Then waits for those sinks too, and for the log. After a signal it waits only for a reader that
  // is reading.
  void close();

  [[nodiscard]] bool all_written() const;
  [[nodiscard]] bool ended_to_pause() const { return ended_to_pause_; }
  [[nodiscard]] const std::vector<Signals::Received>& received_signals() const { return received_; }

 private:
  // Returns false if the session is to end.
  bool wait_until(Duration time);
  void publish();
  void end_sources();
  void take_signals();
  // Returns false if a source must end first.
  bool pause_if_asked();

  bool wait_for_reader(const SinkWorker& sink);
  void wait_while_unhurried(int done_fd);

  const SessionOptions options_;
  Sources sources_;
  const Signals& signals_;
  SnapshotMaker maker_;
  std::deque<SinkWorker> sinks_;
  std::shared_ptr<Wakeup> stop_request_ = std::make_shared<Wakeup>();
  std::set<Owner> ended_with_findings_;      // in the last snapshot
  std::vector<Signals::Received> received_;  // but for SIGTSTP
  bool asked_to_pause_ = false;
  bool ended_to_pause_ = false;
};

}  // namespace livebytes
