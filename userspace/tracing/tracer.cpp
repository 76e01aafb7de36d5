#include "tracing/tracer.h"

#include <cerrno>
#include <csignal>

#include "analysis/verdicts.h"
#include "base/log.h"
#include "process/hold.h"
#include "tracing/inspection.h"

namespace livebytes {
namespace {

// How long a new stack may wait in the kernel, and a table may fill unwatched.
constexpr Duration kPollEvery = std::chrono::milliseconds(50);
constexpr Duration kSearchEvery = std::chrono::seconds(5);
constexpr std::uint32_t kSparseSampleBytes = 64 << 10;

}  // namespace

Tracer::Tracer(const TracerOptions& options, Signals children, std::unique_ptr<Kernel> kernel)
    : options_(options),
      children_(std::move(children)),
      kernel_(std::move(kernel)),
      aggregator_(*kernel_, updates_, options.aggregator, options_.plan.functions, start_) {}

Tracer::~Tracer() { stop(); }

Result<std::unique_ptr<Tracer>> Tracer::start(const TracerOptions& options, Command* command) {
  TracerOptions checked = options;
  for (int& pid : checked.pids) pid = LB_TRY(traceable_process(pid));
  if (!proc_matches_own_namespace()) {
    return Error("/proc belongs to another pid namespace")
        .with_hint("mount one for this namespace, as unshare --mount-proc does");
  }
  checked.selector.cgroups.clear();
  for (const std::string& path : options.selector.cgroups) {
    for (std::string& folder : LB_TRY(find_cgroup(path))) checked.selector.cgroups.push_back(std::move(folder));
  }
  checked.kernel.views = checked.target.views = options.plan.views;
  // A training job launches kernels too often for probes that are always on.
  std::erase_if(checked.plan.functions, [&](const ProbedFunction& function) {
    return options.target.max_overhead && function.probe.operation == LB_OP_CALL &&
           function.symbol.find("Launch") != std::string::npos;
  });
  checked.kernel.check = options.plan.check;
  checked.kernel.samples_few = options.target.sample_bytes >= kSparseSampleBytes;
  checked.kernel.report_candidates = !options.selector.empty();
  auto kernel = LB_TRY(Kernel::load(checked.kernel));
  checked.plan.return_probes = kernel->programs->features().return_probes;
  Signals children{SIGCHLD};
  std::unique_ptr<Tracer> tracer(new Tracer(checked, std::move(children), std::move(kernel)));
  std::promise<Status> started;
  std::future<Status> result = started.get_future();
  tracer->thread_ = std::thread(&Tracer::run, tracer.get(), command, std::move(started));
  LB_TRY(result.get());
  return tracer;
}

void Tracer::run(Command* command, std::promise<Status> started) {
  BinaryCache binaries(kernel_->code, options_.plan);
  TargetContext context{*kernel_, binaries, updates_, options_.target, start_};
  Targets targets(context, options_.selector);
  const Status added = add_targets(targets, command);
  target_count_ = targets.size();
  started.set_value(added);
  if (added) follow(targets, command ? command->pid() : 0);
  targets.freeze();
  kernel_->programs->check_pages();
  targets.settle();
  targets.measure();
  finished_ = true;
  done_.notify();
}

Status Tracer::add_targets(Targets& targets, Command* command) {
  if (command) {
    if (options_.hold) LB_TRY(begin_holding(command->pid()));
    LB_TRY(targets.add_launched(command->pid(), options_.hold));
    command->release();
    return {};
  }
  LB_TRY(targets.add_running(options_.pids));
  targets.settle();
  targets.measure();
  return {};
}

void Tracer::follow(Targets& targets, int command_pid) {
  Duration next_poll{};
  Duration next_measure = monotonic_now() + options_.measure_every;
  Duration next_search = monotonic_now() + kSearchEvery;
  const auto expects_more = [&] { return !options_.selector.empty() || (command_pid != 0 && !command_wait_status()); };
  while (!stop_.take() && (targets.size() != 0 || expects_more())) {
    wait_readable({kernel_->events.fd(), children_.fd(), stop_.fd()}, std::min(next_poll, next_measure));
    targets.settle();
    handle_stops(targets, command_pid);
    target_count_ = targets.size();
    const Duration now = monotonic_now();
    if (now >= next_poll) {
      next_poll = now + kPollEvery;
      kernel_->sites.supply();
      kernel_->programs->check_pages();
      // If the table cannot grow, the probes sample more coarsely.
      (void)kernel_->blocks.make_room();
    }
    if (now >= next_search) {
      next_search = now + kSearchEvery;
      targets.look_for_new();
    }
    if (now >= next_measure) {
      next_measure = now + options_.measure_every;
      targets.measure();
      targets.drop_unused_binaries();
    }
  }
}

void Tracer::handle_stops(Targets& targets, int command_pid) {
  if (!children_.take()) return;
  std::vector<Stop> stops;
  while (const auto stop = next_stop()) stops.push_back(*stop);
  // The event that explains a stop was sent before it.
  targets.settle();
  for (const Stop& stop : stops) {
    if (stop.ended()) {
      if (stop.tid == command_pid) command_wait_status_ = stop.wait_status;
      continue;
    }
    if (stop.about_to_exit()) targets.before_thread_exit(stop.tid);
    resume(stop, targets.take_hold_signal(stop.tid, stop.signal()));
  }
}

std::optional<int> Tracer::command_wait_status() const {
  const int status = command_wait_status_;
  return status < 0 ? std::nullopt : std::optional(status);
}

Snapshot Tracer::snapshot() {
  Snapshot snapshot{.started = wall_start_,
                    .elapsed = monotonic_now() - start_,
                    .sample_bytes = options_.target.sample_bytes,
                    .views = {options_.plan.views.begin(), options_.plan.views.end()}};
  aggregator_.fill(snapshot);
  const auto self = read_status(getpid());
  snapshot.tracer_cpu_time = read_cpu_time(getpid()).value_or(Duration());
  snapshot.tracer_memory_bytes =
      (self ? self->rss_bytes : 0) + kernel_->programs->unmapped_bytes() + kernel_->blocks.memory_bytes();
  // In steps, as forgetting rewrites every series.
  if (const auto length = options_.history_length;
      length && !history_.points().empty() && snapshot.elapsed - history_.points().front().time > *length * 5 / 4) {
    history_.forget_before(snapshot.elapsed - *length);
  }
  history_.add(snapshot);
  judge(history_, snapshot);
  snapshot.history = std::make_shared<History>(history_);
  snapshot.time_to_make = monotonic_now() - start_ - snapshot.elapsed;
  return snapshot;
}

void Tracer::stop() {
  stop_.notify();
  if (thread_.joinable()) thread_.join();
}

}  // namespace livebytes
