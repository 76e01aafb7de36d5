#include "sources/bpf/bpf_source.h"

#include "base/log.h"
#include "sources/bpf/count/aggregator.h"
#include "sources/bpf/follow/follower.h"
#include "sources/bpf/kernel/loaded_counters.h"
#include "sources/bpf/kernel/losses.h"
#include "sources/bpf/kernel/task_registers.h"

namespace livebytes {
namespace {

// Turns thread ids into pids and cgroup paths into folders, and drops other sources' views and the probes that a budget
// cannot afford.
Result<TraceSettings> resolve(TraceSettings settings) {
  for (int& pid : settings.pids) pid = LB_TRY(readable_process(pid, "trace"));
  LB_TRY(check_own_proc());
  settings.selector = LB_TRY(with_cgroup_folders(settings.selector));
  settings.infers = settings.plan.views.contains(View::kInferred);
  settings.plan.labels_objects =
      settings.infers && settings.max_overhead && !settings.plan.views.contains(View::kPython);
  settings.plan.views = fed_by_probes(settings.plan.views);
  // A training job launches kernels too often for probes that are always on.
  std::erase_if(settings.plan.functions, [&](const ProbedFunction& function) {
    return settings.max_overhead && function.probe.operation == LB_OP_CALL &&
           function.symbol.find("Launch") != std::string::npos;
  });
  return settings;
}

class RunningBpfSource : public BpfSource {
 public:
  RunningBpfSource(TraceSettings settings, std::unique_ptr<Kernel> kernel)
      : settings_(std::move(settings)),
        kernel_(std::move(kernel)),
        counters_(*kernel_),
        aggregator_(counters_, updates_, settings_, epoch_.monotonic),
        follower_(*kernel_, updates_, aims_, settings_, epoch_.monotonic) {}

  Status begin(LaunchedCommand* command) { return follower_.start(command); }

  [[nodiscard]] ViewSet views() const override { return settings_.plan.views; }
  [[nodiscard]] Epoch epoch() const override { return epoch_; }
  [[nodiscard]] int done_fd() const override { return follower_.done_fd(); }
  [[nodiscard]] std::optional<int> command_wait_status() const override { return follower_.command_wait_status(); }

  void maintain() override {
    if (command_wait_status() && follower_.target_count() != 0 && !std::exchange(told_of_descendants_, true)) {
      log_line("the command has ended, but not all that it started; Ctrl-C stops tracing");
    }
    aggregator_.maintain(monotonic_now());
  }

  void collect(SnapshotBuilder& builder) override {
    aggregator_.collect(builder, monotonic_now());
    report_losses(*kernel_, builder);
    builder.add_tracer_memory(kernel_->programs->unmapped_bytes() + kernel_->blocks.memory_bytes());
  }

  BlockLister lister_for(ProcessId process) override {
    const auto table = aggregator_.heap_table_of(process);
    return table ? list_blocks_of(*kernel_, *table, settings_) : BlockLister();
  }
  void note_reach(ProcessId process, std::shared_ptr<const BlockReach> reach) override {
    updates_.post(ReachFound{process, std::move(reach)});
  }
  void wait_for_stacks() override {
    using std::chrono::milliseconds;
    const Duration now = monotonic_now();
    while (!aggregator_.has_events_until(now) && !is_readable(done_fd()) && monotonic_now() < now + milliseconds(500))
      std::this_thread::sleep_for(milliseconds(5));
  }
  BirthLister live_births_of(ProcessId process) override { return aggregator_.live_births_of(process); }
  std::vector<WindowBirths> take_births(ProcessId process) override { return aggregator_.take_births(process); }
  void aim_windows(std::map<ProcessId, Sought> sought) override { aims_.set(std::move(sought)); }
  bool needs_live_objects(ProcessId process) override { return aggregator_.needs_live_objects(process); }
  BirthLister live_objects_of(ProcessId process) override { return aggregator_.live_objects_of(process); }
  void note_live_objects(ProcessId process, std::shared_ptr<const LiveObjects> objects) override {
    updates_.post(ObjectsFound{process, std::move(objects)});
  }

  bool prepare_to_pause() override { return follower_.prepare_to_pause(); }
  void stop() override {
    follower_.stop();
    aggregator_.note_stopped();
  }

 private:
  const TraceSettings settings_;
  const std::unique_ptr<Kernel> kernel_;
  const Epoch epoch_;
  UpdateQueue updates_;
  WindowAims aims_;
  LoadedCounters counters_;
  Aggregator aggregator_;
  Follower follower_;
  bool told_of_descendants_ = false;
};

}  // namespace

Result<std::unique_ptr<BpfSource>> BpfSource::start(const TraceSettings& settings, LaunchedCommand* command) {
  TraceSettings resolved = LB_TRY(resolve(settings));
  resolved.hold &= command != nullptr;
  std::unique_ptr<Kernel> kernel = LB_TRY(Kernel::load(resolved));
  resolved.plan.return_probes = kernel->programs->features().return_probes;
  auto source = std::make_unique<RunningBpfSource>(std::move(resolved), std::move(kernel));
  LB_TRY(source->begin(command));
  return std::unique_ptr<BpfSource>(std::move(source));
}

RegisterReader make_register_reader(const std::vector<std::string>& disabled_features) {
  if (std::ranges::count(disabled_features, kTaskRegisters) != 0) return {};
  const std::shared_ptr<TaskRegisters> reader = TaskRegisters::load();
  if (!reader) return {};
  return [reader](int pid, std::vector<ThreadState>& threads) { reader->read(pid, threads); };
}

}  // namespace livebytes
