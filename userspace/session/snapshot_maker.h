// Makes each snapshot of a trace from its sources, and judges it by the history so far.
#pragma once

#include <functional>

#include "analysis/death_tally.h"
#include "model/history.h"
#include "session/sink.h"
#include "session/source.h"
#include "verdicts/verdicts.h"

namespace livebytes {

class SnapshotMaker {
 public:
  // Without a `history_length`, verdicts rest on the whole trace.
  SnapshotMaker(Epoch epoch, std::optional<Duration> history_length, std::function<Duration()> clock)
      : epoch_(epoch), history_length_(history_length), clock_(std::move(clock)) {}

  SnapshotRef make(const Sources& sources);

 private:
  Epoch epoch_;
  std::optional<Duration> history_length_;
  std::function<Duration()> clock_;
  History history_;
  Judge judge_;
  DeathTally deaths_;
  SnapshotRef previous_;
  std::uint32_t last_cgroup_id_ = 0;
};

}  // namespace livebytes
