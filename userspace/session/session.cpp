#include "session/session.h"

#include "base/log.h"

namespace livebytes {
namespace {

constexpr Duration kMaintainEvery = std::chrono::seconds(1);
// A reader that takes nothing for this long is taken not to be reading.
constexpr Duration kReadersTime = std::chrono::seconds(2);
// So long the files wait for the last report, so that the lines about them come after it.
constexpr Duration kReportsHeadStart = std::chrono::seconds(1);

std::set<Owner> ended_with_findings(const Snapshot& snapshot) {
  std::set<Owner> owners;
  for (const Finding& finding : snapshot.findings) {
    const Process* process = snapshot.process_of(finding.owner);
    if (process && process->exit) owners.insert(finding.owner);
  }
  return owners;
}

}  // namespace

Session::Session(const SessionOptions& options, Epoch epoch, Sources sources, const Signals& signals)
    : options_(options),
      sources_(std::move(sources)),
      signals_(signals),
      maker_(epoch, options.history_length, options.clock) {}

void Session::run() {
  publish();
  const Duration end = options_.duration ? monotonic_now() + *options_.duration : Duration::max();
  Duration next_snapshot = monotonic_now() + options_.interval;
  while (wait_until(std::min({end, next_snapshot, monotonic_now() + kMaintainEvery})) && monotonic_now() < end) {
    for (const auto& source : sources_) source->maintain();
    if (monotonic_now() < next_snapshot) continue;
    publish();
    next_snapshot = monotonic_now() + options_.interval;
  }
  // A later source may still need what an earlier one keeps.
  for (auto source = sources_.rbegin(); source != sources_.rend(); ++source) (*source)->stop();
}

bool Session::wait_until(Duration time) {
  std::vector<int> ends;
  for (const auto& source : sources_) {
    if (!options_.outlives_targets && source->done_fd() >= 0) ends.push_back(source->done_fd());
  }
  // Waiting for one source at a time is enough, as the session needs them all to be done.
  const auto unfinished = std::ranges::find_if_not(ends, is_readable);
  if (ends.empty() || unfinished != ends.end()) {
    wait_readable({signals_.fd(), stop_request_->fd(), ends.empty() ? -1 : *unfinished}, time);
  }
  take_signals();
  ended_to_pause_ = received_.empty() && !pause_if_asked();
  if (ended_to_pause_) log_line("the trace ends here, as SIGTSTP would leave its probes unwatched");
  return !ended_to_pause_ && received_.empty() && !stop_request_->take() &&
         (ends.empty() || !std::ranges::all_of(ends, is_readable));
}

void Session::publish() {
  const SnapshotRef snapshot = maker_.make(sources_);
  // An ended process may be in one snapshot only, so no sink should miss the one that says why it ended.
  std::set<Owner> ended = ended_with_findings(*snapshot);
  const bool irreplaceable = !std::ranges::includes(ended_with_findings_, ended);
  ended_with_findings_ = std::move(ended);
  for (SinkWorker& sink : sinks_) sink.offer(snapshot, irreplaceable);
}

void Session::take_signals() {
  while (const auto signal = signals_.take()) {
    if (signal->number == SIGTSTP) {
      asked_to_pause_ = true;
    } else if (signal->number == SIGHUP && options_.on_hangup) {
      if (!options_.on_hangup()) stop_request_->notify();
    } else {
      received_.push_back(*signal);
    }
  }
}

bool Session::pause_if_asked() {
  if (!asked_to_pause_) return true;
  if (!std::ranges::all_of(sources_, &Source::prepare_to_pause)) return false;
  asked_to_pause_ = false;
  let_log_drain();
  stop_until_continued();
  return true;
}

SnapshotRef Session::finish() {
  SnapshotRef last = maker_.make(sources_);
  for (SinkWorker& sink : sinks_) {
    sink.finish(last);
    const Duration deadline = sink.waits_for_reader() ? monotonic_now() + kReportsHeadStart : Duration::max();
    while (!is_readable(sink.done_fd()) && monotonic_now() < deadline) wait_readable({sink.done_fd()}, deadline);
  }
  return last;
}

void Session::wait_while_unhurried(int done_fd) {
  // A pager outlives one Ctrl-C, and its user still wants the last report.
  while (!is_readable(done_fd) && (received_.empty() || (received_.size() == 1 && received_[0].from_keyboard))) {
    wait_readable({done_fd, signals_.fd()}, Duration::max());
    take_signals();
    pause_if_asked();
  }
}

bool Session::wait_for_reader(const SinkWorker& sink) {
  wait_while_unhurried(sink.done_fd());
  while (!is_readable(sink.done_fd())) {
    const Duration deadline = sink.waiting_since().value_or(monotonic_now()) + kReadersTime;
    if (deadline <= monotonic_now()) return false;
    wait_readable({sink.done_fd()}, deadline);
  }
  return true;
}

void Session::end_sources() {
  while (!sources_.empty()) sources_.pop_back();
}

void Session::close() {
  end_sources();
  take_signals();
  pause_if_asked();
  for (const SinkWorker& sink : sinks_) {
    if (!wait_for_reader(sink)) log_line("the last report was not printed in full, as nothing was reading it");
  }
  if (const int fd = log_drained_fd(); fd >= 0) wait_while_unhurried(fd);
}

bool Session::all_written() const { return std::ranges::none_of(sinks_, &SinkWorker::failed); }

}  // namespace livebytes
