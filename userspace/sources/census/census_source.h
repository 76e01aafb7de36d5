// The objects and inferred views of a trace: a census of each process now and then, joined to what the probes have
// seen.
#pragma once

#include "census/background_census.h"
#include "inference/inference.h"
#include "session/source.h"
#include "sources/census/census_schedule.h"
#include "sources/census/traced_blocks.h"

namespace livebytes {

class CensusSource : public Source {
 public:
  struct Options {
    bool shows_objects = true;  // else it serves only the python view
    bool infers = false;
    Duration least_age{};  // of the objects in that view
    // It runs for days over many processes, so no report waits for a thorough census, and small rows are folded.
    bool is_service = false;
    CensusGaps gaps;
    double cpu_share = 0;
    Duration started{};
    std::optional<std::uint64_t> most_bytes;
    RegisterReader read_registers;
    int interrupt_fd = -1;  // readable when the user wants to stop
  };

  // `traced` must outlive it.
  CensusSource(Options options, TracedBlocks& traced);

  [[nodiscard]] ViewSet views() const override;
  void maintain() override;
  void collect(SnapshotBuilder& builder) override;
  void stop() override;

 private:
  // While a census of the process runs, only that may use it.
  struct Knowledge {
    CensusTrail trail;
    Inference inference;
    std::shared_ptr<LiveObjects> live_objects;
  };
  struct Known {
    Process process;  // as of the last snapshot
    std::optional<Census> census;
    std::optional<Warning> trouble;
    CensusNeed need;
    std::optional<Duration> cpu_time;  // the process's, as the last census began
    Sought sought;
    bool is_wanted = true;
    std::shared_ptr<Knowledge> knowledge = std::make_shared<Knowledge>();
  };

  [[nodiscard]] bool is_running_for(ProcessId id) const { return running_ && running_for_ == id; }
  // The most urgent of those whose last census began before `time`.
  [[nodiscard]] std::optional<ProcessId> next_due(Duration time, const CensusGaps& gaps) const;
  // If the process has not run since its last census, that still holds.
  bool renew(Known& known) const;
  void begin(ProcessId id, bool is_one_pass, Duration deadline = Duration::max());
  void harvest();
  void take_births();
  void aim_windows();
  // Takes a new one of each process, one after another, for as long as a user would wait.
  void catch_up(bool is_last);

  const Options options_;
  TracedBlocks& traced_;
  std::map<ProcessId, Known> known_;
  bool has_begun_ = false;
  CpuAllowance allowance_;
  ProcessId running_for_{};
  std::unique_ptr<BackgroundCensus> running_;
};

}  // namespace livebytes
