#include "session/snapshot_maker.h"

#include "analysis/past_processes.h"
#include "analysis/rss_account.h"
#include "analysis/unprobed_growth.h"
#include "process/procfs.h"

namespace livebytes {

SnapshotRef SnapshotMaker::make(const Sources& sources) {
  const Duration begun = monotonic_now();
  SnapshotBuilder builder({.started = epoch_.wall, .elapsed = clock_() - epoch_.monotonic}, previous_.get(),
                          last_cgroup_id_);
  previous_.reset();
  for (const auto& source : sources) {
    builder.begin_source(source->views());
    source->collect(builder);
  }
  if (const auto self = read_status(getpid())) builder.add_tracer_memory(self->rss_bytes);
  Snapshot snapshot = builder.take();
  mark_past_processes(snapshot);
  snapshot.tracer_cpu_time = read_cpu_time(getpid()).value_or(Duration());

  // Forgetting rewrites every series, so it waits until there is a quarter too much.
  if (history_length_ && !history_.points().empty() &&
      snapshot.elapsed - history_.points().front().time > *history_length_ * 5 / 4) {
    history_.forget_before(snapshot.elapsed - *history_length_);
  }
  history_.add(snapshot);
  warn_of_unprobed_growth(history_, snapshot);
  account_for_rss(snapshot);
  judge_.judge(history_, snapshot);
  snapshot.deaths = deaths_.add(snapshot);
  snapshot.history = std::make_shared<History>(history_);
  snapshot.time_to_make = monotonic_now() - begun;
  return previous_ = std::make_shared<const Snapshot>(std::move(snapshot));
}

}  // namespace livebytes
