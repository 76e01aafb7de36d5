#include "sources/bpf/follow/follower.h"

#include "base/descriptors.h"
#include "base/log.h"
#include "process/hold.h"

namespace livebytes {
namespace {

// How long a new stack may wait in the kernel, and a table may fill unwatched.
constexpr Duration kPollEvery = std::chrono::milliseconds(50);
constexpr Duration kSearchEvery = std::chrono::seconds(5);

}  // namespace

Status Follower::start(LaunchedCommand* command) {
  launched_ = command != nullptr;
  std::promise<Status> started;
  std::future<Status> result = started.get_future();
  thread_ = std::thread(&Follower::run, this, command, std::move(started));
  return result.get();
}

void Follower::run(LaunchedCommand* command, std::promise<Status> started) {
  ProbedBinaries binaries(kernel_.code, settings_);
  TargetContext context{kernel_, binaries, updates_, aims_, settings_, started_};
  Targets targets(context);
  const int command_pid = command ? command->pid() : 0;
  bool finished = false;
  run_on_own_thread([&] {
    const Status added = add_targets(targets, command);
    target_count_ = targets.size();
    started.set_value(added);
    finished = !added || follow(targets, command_pid);
    // Before the held threads run on.
    if (finished) finish(targets);
    targets.end_all_holds();
    exit_checks_.abandon();
  });
  hold_ended_.notify();
  if (finished) return;
  follow(targets, command_pid);
  finish(targets);
}

void Follower::finish(Targets& targets) {
  watch_descriptors();
  targets.freeze();
  kernel_.programs->check_pages();
  targets.settle();
  targets.measure();
  done_.notify();
}

void Follower::open_whole_kernel() {
  lb_table& table = kernel_.programs->shared().whole_kernel;
  const std::uint32_t id = kernel_.sites.new_table_id();
  table.unknown_site = kernel_.sites.take_reserved().value_or(0);
  table.period = settings_.sample_bytes;
  updates_.post(WholeKernelOpened{TableId{id}, SiteId{table.unknown_site}});
  store_shared<__u32>(table.id, id);
}

Status Follower::add_targets(Targets& targets, LaunchedCommand* command) {
  if (command) {
    if (settings_.hold) LB_TRY(begin_holding(command->pid()));
    LB_TRY(targets.add_launched(command->pid(), settings_.hold));
    command->release();
    return {};
  }
  if (settings_.whole_kernel) open_whole_kernel();
  LB_TRY(targets.add_running(settings_.pids));
  targets.settle();
  targets.measure();
  return {};
}

bool Follower::follow(Targets& targets, int command_pid) {
  Duration next_poll{};
  Duration next_measure = monotonic_now() + settings_.measure_every;
  Duration next_search = monotonic_now() + kSearchEvery;
  const auto expects_more = [&] {
    return !settings_.selector.empty() || settings_.whole_kernel || (command_pid != 0 && !command_wait_status());
  };
  while (!stop_.take() && (targets.size() != 0 || expects_more())) {
    wait_readable({kernel_.events.fd(), children_.fd(), stop_.fd(), end_hold_.fd(), exit_checks_.fd()},
                  std::min(next_poll, next_measure));
    targets.settle();
    handle_stops(targets, command_pid);
    exit_checks_.advance();
    if (end_hold_.take()) return false;
    target_count_ = targets.size();
    const Duration now = monotonic_now();
    if (now >= next_poll) {
      next_poll = now + kPollEvery;
      tend_kernel_tables();
    }
    if (now >= next_search) {
      next_search = now + kSearchEvery;
      targets.look_for_new();
    }
    if (now >= next_measure) {
      next_measure = now + settings_.measure_every;
      watch_descriptors();
      targets.measure();
      targets.drop_unused_binaries();
    }
  }
  return true;
}

void Follower::tend_kernel_tables() {
  kernel_.programs->check_pages();
  kernel_.programs->fit_kernel_blocks();
  // The probes sample more coarsely meanwhile.
  if (const Status grown = kernel_.blocks.make_room(); !grown) {
    const Error error = grown.error().with_hint(kernel_.blocks.remedy_for_lack_of_room());
    updates_.post(
        TraceTrouble{std::make_unique<Warning>(warning_from("the table of live blocks could not grow", error))});
  }
}

// Without one to read /proc with, a process looks as if it had ended, and nothing else would tell.
void Follower::watch_descriptors() {
  if (const auto spare = reserve_descriptors(2); !spare) {
    updates_.post(
        TraceTrouble{std::make_unique<Warning>(warning_from("processes and libraries may be missed", spare.error()))});
  }
}

void Follower::handle_stops(Targets& targets, int command_pid) {
  // With no command, any child is a helper program, whose own thread waits for it.
  if (!children_.take() || command_pid == 0) return;
  std::vector<Stop> stops;
  while (const auto stop = next_stop()) stops.push_back(*stop);
  // The event that explains a stop was sent before it.
  targets.settle();
  for (const Stop& stop : stops) {
    const bool needs_ptrace = ptrace_users_.should_let_go(stop);
    if (stop.ended()) {
      if (stop.tid == command_pid) command_wait_status_ = stop.wait_status;
      continue;
    }
    if (stop.about_to_exit()) targets.before_thread_exit(stop.tid);
    if (stop.about_to_exit() && exit_checks_.keep_stopped(stop, targets)) continue;
    const bool is_our_signal = targets.take_hold_signal(stop.tid, stop.signal());
    if (needs_ptrace) {
      targets.end_hold(stop.tid);
      let_go(stop, is_our_signal);
    } else {
      resume(stop, is_our_signal);
    }
  }
}

std::optional<int> Follower::command_wait_status() const {
  const int status = command_wait_status_;
  return status < 0 ? std::nullopt : std::optional(status);
}

bool Follower::prepare_to_pause() {
  if (!launched_ || settings_.max_overhead) return false;
  if (!settings_.hold || is_readable(hold_ended_.fd())) return true;
  end_hold_.notify();
  while (!is_readable(hold_ended_.fd())) wait_readable({hold_ended_.fd()}, Duration::max());
  log_line(
      "the command is no longer held, so that it can run while livebytes is stopped; what it loads or starts is probed "
      "late");
  return true;
}

void Follower::stop() {
  stop_.notify();
  if (thread_.joinable()) thread_.join();
}

}  // namespace livebytes
