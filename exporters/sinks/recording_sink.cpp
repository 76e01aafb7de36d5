#include "exporters/sinks/recording_sink.h"

#include "base/log.h"
#include "base/units.h"
#include "recording/rotation.h"

namespace livebytes {

// The file is made only now, so that a trace which fails to start replaces nothing.
Status RecordingSink::add(const Snapshot& snapshot) {
  if (!recorder_) {
    recorder_ = LB_TRY(Recorder::create(path_, options_));
    mark_ = mark_as_being_written(path_);
  }
  const Status added = recorder_->add(snapshot);
  return added ? added : added.error().with_context("cannot write " + path_);
}

bool RecordingSink::record(const Snapshot& snapshot) {
  const Status added = add(snapshot);
  if (!added && !std::exchange(told_of_failure_, true)) {
    log_line("warning: " + added.error().message() + "; tracing goes on, and recording resumes when it can");
  }
  if (added && recorder_->over_cap() && !std::exchange(told_of_cap_, true)) {
    log_line("warning: " + path_ +
             " is over its cap with only its peaks and last snapshot left; raise --max-recording-size");
  }
  return static_cast<bool>(added);
}

void RecordingSink::note_skipped(std::uint64_t snapshots) {
  if (skipped_ == 0) {
    log_line("warning: " + path_ +
             " cannot be written as fast as snapshots come, so some are left out; raise --interval");
  }
  skipped_ += snapshots;
}

bool RecordingSink::finish(const SnapshotRef& last) {
  if (!record(*last)) return false;
  log_line("wrote " + path_ + (skipped_ == 0 ? "" : ", less " + format_count(skipped_) + " of its snapshots"));
  return true;
}

}  // namespace livebytes
