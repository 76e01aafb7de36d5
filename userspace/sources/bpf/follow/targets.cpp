#include "sources/bpf/follow/targets.h"

#include <sys/wait.h>

#include <cerrno>
#include <cstring>

#include "process/procfs.h"

namespace livebytes {
namespace {

constexpr Duration kLeastBetweenCodePolls = std::chrono::milliseconds(10);

std::string comm_of(const lb_process_event& event) { return {event.comm, strnlen(event.comm, sizeof(event.comm))}; }

Exit exit_of(std::uint32_t wait_status) {
  if (WIFSIGNALED(wait_status)) return {.signal = WTERMSIG(wait_status)};
  return {.code = WEXITSTATUS(wait_status)};
}

Moment moment_of(const lb_process_event& event) { return {Duration(event.time_ns), Duration(event.cpu_ns)}; }

}  // namespace

Targets::Targets(TargetContext& context) : context_(context), selector_(context.settings.selector) {
  if (const auto share = context.settings.max_overhead) newcomers_.emplace(*share, monotonic_now());
}

Expenses Targets::expenses_of_running(int pid) {
  Expenses expenses{.start = {monotonic_now(), read_cpu_time(pid).value_or(Duration())}};
  const std::optional<double> share = context_.settings.max_overhead;
  if (!share || !newcomers_) return expenses;
  if (started_) {
    expenses.windows = newcomers_->for_child(expenses.start.time, false);
    return expenses;
  }
  expenses.windows.emplace(*share, expenses.start.time);
  // As far as it has really run, that time has earned the loan.
  const auto age = read_age(pid);
  const Spending untraced{.wall = age ? *age : Duration(), .cpu = expenses.start.cpu_time};
  expenses.slowdown.add(std::min(untraced.running_time(), kLentRunningTime), {});
  return expenses;
}

Status Targets::add_running(int pid) {
  if (by_pid_.contains(pid)) return {};
  const auto status = read_status(pid);
  const auto slot = status ? context_.kernel.slots.follow(pid) : status.error();
  if (!slot) return slot.error().code() == EEXIST ? Status() : slot.error();
  add({.id = new_process_id(), .pid = pid, .slot = *slot, .comm = status->comm, .expenses = expenses_of_running(pid)});
  return {};
}

void Targets::add_if_running(const std::vector<int>& pids) {
  // The shell that started livebytes may be a target; livebytes and its helpers are not. One that ends meanwhile is no
  // loss.
  for (const int pid : pids) {
    if (pid == getpid() || by_pid_.contains(pid) || !find_live_thread(pid)) continue;
    if (const auto status = read_status(pid); status && status->parent == getpid()) continue;
    if (const Status added = add_running(pid); !added && find_live_thread(pid)) note_missed(pid, added.error());
  }
}

void Targets::note_missed(int pid, const Error& error) {
  if (!missed_pids_.insert(pid).second) return;
  // An error from the system names the pid, and all with one cause should share a warning.
  const std::string cause = error.code() == 0 ? error.message() : std::generic_category().message(error.code());
  context_.updates.post(TraceTrouble{
      std::make_unique<Warning>(Warning{"processes could not be traced: " + cause, "trace fewer processes at once"}),
      true});
}

Status Targets::add_running(const std::vector<int>& pids) {
  for (const int pid : pids) LB_TRY(add_running(pid));
  std::vector<int> roots = selector_.pick_running();
  add_if_running(roots);
  // From here on the kernel reports their children.
  roots.insert(roots.end(), pids.begin(), pids.end());
  add_if_running(find_descendants(roots));
  started_ = true;
  return {};
}

void Targets::look_for_new() {
  std::erase_if(missed_pids_, has_ended);
  add_if_running(selector_.pick_running());
}

Status Targets::add_launched(int pid, bool held) {
  const std::uint32_t slot = LB_TRY(context_.kernel.slots.follow(pid));
  add({.id = new_process_id(),
       .pid = pid,
       .slot = slot,
       .held = held,
       .dormant = true,
       .expenses = expenses_of_running(pid)});
  started_ = true;
  return {};
}

void Targets::add(Target::Origin origin) {
  const int pid = origin.pid;
  const std::uint32_t slot = origin.slot;
  by_pid_[pid] = std::make_unique<Target>(context_, std::move(origin));
  by_slot_[slot] = by_pid_[pid].get();
  stale_slots_.push_back(slot);
}

void Targets::finish(Target& target, const Exit& exit, Moment when) {
  target.finish(exit, when);
  const Expenses& expenses = target.expenses();
  if (Target* heir = with_pid(expenses.heir)) {
    heir->inherit(expenses);
  } else if (newcomers_ && expenses.windows) {
    newcomers_->inherit_from(*expenses.windows);
  }
  if (expenses.has_had_children) {
    for (const auto& [pid, other] : by_pid_) {
      if (other->expenses().heir == target.pid()) other->set_heir(expenses.heir);
    }
  }
  remove(target);
}

void Targets::remove(const Target& target) {
  by_slot_.erase(target.slot());
  by_pid_.erase(target.pid());
}

Target* Targets::with_pid(int pid) const {
  const auto found = by_pid_.find(pid);
  return found == by_pid_.end() ? nullptr : found->second.get();
}

Target* Targets::in_slot(std::uint32_t slot) const {
  const auto found = by_slot_.find(slot);
  return found == by_slot_.end() ? nullptr : found->second;
}

void Targets::refresh_stale(Duration now) {
  for (const std::uint32_t slot : std::exchange(stale_slots_, {})) {
    Target* target = in_slot(slot);
    if (!target) continue;
    if (now < target->expenses().put_off_until.value_or(now)) {
      stale_slots_.push_back(slot);
      continue;
    }
    if (target->has_stray_breakpoints() && !target->expenses().is_probing()) {
      if (Target* source = with_pid(target->expenses().strays_from)) source->take_back_breakpoints();
      target->note_strays_coming_off();
    }
    target->refresh();
  }
}

void Targets::settle() {
  const Duration begun = monotonic_now();
  context_.kernel.events.drain([this](Bytes event) { handle(event); });
  context_.updates.mark_complete_until(begun);
  if (!candidates_.empty()) add_if_running(selector_.pick(std::exchange(candidates_, {})));
  refresh_stale(begun);
  if (begun < next_code_poll_) return;
  next_code_poll_ = begun + kLeastBetweenCodePolls;
  for (const auto& [pid, target] : by_pid_) target->poll_code(begun);
}

template <typename Event>
void Targets::pass_on(Bytes bytes) {
  auto event = std::make_unique<Event>(ByteReader(bytes).read<Event>());
  if (const Target* target = in_slot(event->slot))
    context_.updates.post(EventOf<Event>{target->id(), std::move(event)});
}

void Targets::handle_code(Bytes event) {
  ByteReader reader(event);
  const auto part = reader.read<lb_code_event>();
  if (Target* target = in_slot(part.slot)) target->add_code_part(part, reader.rest());
}

void Targets::handle(Bytes event) {
  const auto kind = ByteReader(event).read<std::uint32_t>();
  if (kind == LB_EVENT_SITE) return handle_site(event);
  if (kind == LB_EVENT_CODE) return handle_code(event);
  if (kind == LB_EVENT_HANDLE) return pass_on<lb_handle_event>(event);
  if (kind == LB_EVENT_FINDING) return pass_on<lb_finding_event>(event);
  if (kind == LB_EVENT_MAPPING) return context_.updates.post(ByteReader(event).read<lb_mapping_event>());
  if (kind == LB_EVENT_FINGERPRINT) return context_.updates.post(ByteReader(event).read<lb_fingerprint_event>());
  if (kind == LB_EVENT_CALL) return context_.updates.post(ByteReader(event).read<lb_call_event>());
  const auto about_process = ByteReader(event).read<lb_process_event>();
  if (kind == LB_EVENT_CANDIDATE) {
    candidates_[static_cast<int>(about_process.pid)] = comm_of(about_process);
    return;
  }
  if (kind == LB_EVENT_FORK || kind == LB_EVENT_EXEC) return handle_start(about_process);
  handle_change(about_process);
}

void Targets::handle_site(Bytes event) {
  const auto& site = *reinterpret_cast<const lb_site_event*>(event.data());
  SiteFound found{TableId{site.table}, SiteId{site.site}, site.hash, site.stack.complete && site.stack.depth == 0};
  const std::size_t note_at = offsetof(lb_site_event, stack.frames) + site.stack.depth * sizeof(__u64);
  if (event.size() >= note_at + sizeof(lb_site_note))
    found.note = std::make_unique<lb_site_note>(ByteReader(event.subspan(note_at)).read<lb_site_note>());
  if (Target* target = in_slot(site.slot)) {
    found.complete = site.stack.complete != 0;
    found.words.assign(site.stack.frames, site.stack.frames + site.stack.depth);
    target->add_site(std::move(found));
  } else {
    context_.updates.post(std::move(found));
  }
}

void Targets::handle_start(const lb_process_event& event) {
  Target::Origin origin{.id = new_process_id(),
                        .pid = static_cast<int>(event.pid),
                        .slot = event.slot,
                        .comm = comm_of(event),
                        .dormant = event.shares_memory != 0,
                        .forked = event.kind == LB_EVENT_FORK};
  Target* former = with_pid(origin.pid);
  if (event.kind == LB_EVENT_EXEC && former) {
    origin.held = former->held();
    if (!former->expenses().put_off_until) context_.kernel.programs->check_pages();
    former->give_way_to(origin, moment_of(event));
    remove(*former);
    if (Target* parent = with_pid(origin.expenses.heir)) parent->note_child_exec();
    return add(std::move(origin));
  }
  if (former) finish(*former, {}, {.time = Duration(event.time_ns)});
  Target* parent = with_pid(static_cast<int>(event.parent_pid));
  origin.held = parent && parent->held();
  origin.expenses = parent ? parent->provide_for_child(Duration(event.time_ns), event.shares_memory != 0)
                           : expenses_of_running(origin.pid);
  add(std::move(origin));
}

void Targets::handle_change(const lb_process_event& event) {
  if (event.hold_signal != 0) hold_signals_[static_cast<int>(event.tid)] = static_cast<int>(event.hold_signal);
  Target* target = in_slot(event.slot);
  if (!target) return;
  if (event.kind == LB_EVENT_CODE_MAPPED) {
    target->note_new_code(event.hold_signal != 0);
    stale_slots_.push_back(event.slot);
  } else if (event.kind == LB_EVENT_ANCHOR_EXIT && target->is_anchor(static_cast<int>(event.tid))) {
    target->replace_anchor(true);
  } else if (event.kind == LB_EVENT_SHUTDOWN) {
    target->begin_shutdown();
  } else if (event.kind == LB_EVENT_OVER_BUDGET) {
    target->close_window();
  } else if (event.kind == LB_EVENT_OBJECTS_SEEN) {
    target->close_object_window();
  } else if (event.kind == LB_EVENT_COARSENED) {
    target->note_coarsened();
  } else if (event.kind == LB_EVENT_EXIT) {
    if (!target->expenses().put_off_until) context_.kernel.programs->check_pages();
    finish(*target, exit_of(event.wait_status), moment_of(event));
  }
}

void Targets::measure() {
  context_.cgroups.clear();
  const Duration now = monotonic_now();
  if (newcomers_) newcomers_->account({.wall = now - std::exchange(measured_at_, now)}, now, false);
  std::vector<std::uint32_t> gone;
  for (const auto& [pid, target] : by_pid_) {
    if (!target->measure() && has_ended(pid)) gone.push_back(target->slot());
  }
  if (!gone.empty()) settle();
  for (const std::uint32_t slot : gone) {
    Target* target = in_slot(slot);
    if (!target) continue;
    context_.kernel.slots.unfollow(target->pid(), slot);
    finish(*target, {}, {.time = monotonic_now()});
  }
}

void Targets::freeze() {
  for (const auto& [pid, target] : by_pid_) target->freeze();
}

bool Targets::take_hold_signal(int tid, int signal) {
  const auto expected = hold_signals_.find(tid);
  if (expected == hold_signals_.end() || expected->second != signal) return false;
  hold_signals_.erase(expected);
  return true;
}

void Targets::before_thread_exit(int tid) {
  hold_signals_.erase(tid);
  for (const auto& [pid, target] : by_pid_) {
    if (!target->is_anchor(tid)) continue;
    target->measure();
    if (is_exiting_alone(tid)) target->replace_anchor(false);
  }
}

}  // namespace livebytes
