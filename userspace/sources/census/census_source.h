// The objects view of a trace: a census of each process as the trace begins, again now and then, and at its end.
#pragma once

#include "census/background_census.h"
#include "session/source.h"
#include "sources/census/traced_blocks.h"

namespace livebytes {

class CensusSource : public Source {
 public:
  struct Options {
    Duration interval{};
    Duration started{};
    std::optional<std::uint64_t> most_bytes;
    RegisterReader read_registers;
    int interrupt_fd = -1;  // readable when the user wants to stop
  };

  // `traced` must outlive it.
  CensusSource(Options options, TracedBlocks& traced) : options_(std::move(options)), traced_(traced) {}

  [[nodiscard]] ViewSet views() const override { return {View::kObjects}; }
  void maintain() override;
  void collect(SnapshotBuilder& builder) override;
  void stop() override;

 private:
  struct Known {
    Process process;  // as of the last snapshot
    std::optional<Census> census;
    std::optional<Warning> trouble;
    Duration began{};  // the last census; zero before the first
    Duration took{};
  };

  // The one that has waited longest among those whose last census began before `time`, or else the largest.
  std::optional<ProcessId> next_due(Duration time) const;
  void begin(ProcessId id);
  void harvest();
  // Takes a new one of each process, one after another, for as long as a user would wait.
  void catch_up();

  const Options options_;
  TracedBlocks& traced_;
  std::map<ProcessId, Known> known_;
  bool has_begun_ = false;
  Duration rest_until_{};
  ProcessId running_for_{};
  std::unique_ptr<BackgroundCensus> running_;
};

}  // namespace livebytes
