// A trace in progress. A thread of its own follows the targets, so that they never wait for a report.
#pragma once

#include <atomic>
#include <future>
#include <thread>

#include "aggregate/aggregator.h"
#include "base/wakeup.h"
#include "model/history.h"
#include "process/command.h"
#include "tracing/targets.h"

namespace livebytes {

inline constexpr Duration kSweepEvery = std::chrono::seconds(1);

struct TracerOptions {
  std::vector<int> pids;
  Selector selector;
  PlanOptions plan;
  bool hold = true;
  std::optional<Duration> history_length;  // unset to judge by the whole trace
  Duration measure_every = std::chrono::seconds(1);
  KernelOptions kernel;
  TargetOptions target;
  AggregatorOptions aggregator;
};

class Tracer {
 public:
  // Returns once the probes are live. `command` may be null. Call before starting any thread.
  static Result<std::unique_ptr<Tracer>> start(const TracerOptions& options, Command* command);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  // Readable once no target is left.
  [[nodiscard]] int done_fd() const { return done_.fd(); }
  [[nodiscard]] bool done() const { return finished_; }
  [[nodiscard]] std::size_t target_count() const { return target_count_; }
  // Set once the launched command has been reaped.
  [[nodiscard]] std::optional<int> command_wait_status() const;

  void sweep() { aggregator_.sweep(); }
  Snapshot snapshot();
  // Takes the probes off and lets held processes go. The tables keep what they hold.
  void stop();

 private:
  Tracer(const TracerOptions& options, Signals children, std::unique_ptr<Kernel> kernel);
  void run(Command* command, std::promise<Status> started);
  Status add_targets(Targets& targets, Command* command);
  void follow(Targets& targets, int command_pid);
  void handle_stops(Targets& targets, int command_pid);

  const TracerOptions options_;
  const Signals children_;
  const std::unique_ptr<Kernel> kernel_;
  const std::chrono::system_clock::time_point wall_start_ = std::chrono::system_clock::now();
  const Duration start_ = monotonic_now();
  UpdateQueue updates_;
  Aggregator aggregator_;
  History history_;
  Wakeup stop_;
  Wakeup done_;
  std::atomic<bool> finished_{false};
  std::atomic<std::size_t> target_count_{0};
  std::atomic<int> command_wait_status_{-1};
  std::thread thread_;
};

}  // namespace livebytes
