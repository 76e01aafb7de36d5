// Makes each snapshot of a trace from its sources, and judges it by the history so far.
#pragma once

#include "model/history.h"
#include "session/sink.h"
#include "session/source.h"
#include "verdicts/verdicts.h"

namespace livebytes {

class SnapshotMaker {
 public:
  // Without a `history_length`, verdicts rest on the whole trace.
  SnapshotMaker(Epoch epoch, std::optional<Duration> history_length) : epoch_(epoch), history_length_(history_length) {}

  SnapshotRef make(const Sources& sources);

 private:
  Epoch epoch_;
  std::optional<Duration> history_length_;
  History history_;
  Judge judge_;
  SnapshotRef previous_;
  std::uint32_t last_cgroup_id_ = 0;
};

}  // namespace livebytes
