#include "tracing/tracer.h"

#include <cerrno>
#include <csignal>

#include "base/log.h"
#include "process/hold.h"
#include "tracing/inspection.h"

namespace livebytes {
namespace {

// How long a new stack may wait in the kernel, and a table may fill unwatched.
constexpr Duration kPollEvery = std::chrono::milliseconds(50);

}  // namespace

Tracer::Tracer(const TracerOptions& options, Signals children, std::unique_ptr<Kernel> kernel)
    : options_(options),
      children_(std::move(children)),
      kernel_(std::move(kernel)),
      aggregator_(*kernel_, updates_, options.aggregator) {}

Tracer::~Tracer() { stop(); }

Result<std::unique_ptr<Tracer>> Tracer::start(const TracerOptions& options, Command* command) {
  TracerOptions checked = options;
  for (int& pid : checked.pids) pid = LB_TRY(traceable_process(pid));
  Signals children{SIGCHLD};
  std::unique_ptr<Tracer> tracer(new Tracer(checked, std::move(children), LB_TRY(Kernel::load(options.kernel))));
  std::promise<Status> started;
  std::future<Status> result = started.get_future();
  tracer->thread_ = std::thread(&Tracer::run, tracer.get(), command, std::move(started));
  LB_TRY(result.get());
  return tracer;
}

void Tracer::run(Command* command, std::promise<Status> started) {
  BinaryCache binaries(kernel_->code, {known_functions()});
  TargetContext context{*kernel_, binaries, updates_, options_.target, start_};
  Targets targets(context);
  const Status added = add_targets(targets, command);
  target_count_ = targets.size();
  started.set_value(added);
  if (added) follow(targets, command ? command->pid() : 0);
  targets.freeze();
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
  for (const int pid : options_.pids) LB_TRY(targets.add_running(pid));
  // From here on the kernel reports their children. The shell that started livebytes may be a target; we are not.
  for (const int pid : find_descendants(options_.pids)) {
    if (pid != getpid() && find_live_thread(pid)) (void)targets.add_running(pid);
  }
  targets.settle();
  targets.measure();
  return {};
}

void Tracer::follow(Targets& targets, int command_pid) {
  Duration next_poll{};
  Duration next_measure = monotonic_now() + options_.measure_every;
  while (!stop_.take() && (targets.size() != 0 || (command_pid != 0 && !command_wait_status()))) {
    wait_readable({kernel_->events.fd(), children_.fd(), stop_.fd()}, std::min(next_poll, next_measure));
    targets.settle();
    handle_stops(targets, command_pid);
    target_count_ = targets.size();
    const Duration now = monotonic_now();
    if (now >= next_poll) {
      next_poll = now + kPollEvery;
      kernel_->sites.supply();
      // If the table cannot grow, the blocks that do not fit are counted as lost.
      (void)kernel_->blocks.make_room();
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
                    .views = {View::kHeap}};
  aggregator_.fill(snapshot);
  return snapshot;
}

void Tracer::stop() {
  stop_.notify();
  if (thread_.joinable()) thread_.join();
}

}  // namespace livebytes
