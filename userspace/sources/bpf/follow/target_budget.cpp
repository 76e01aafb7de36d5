// The part of Target that keeps it within its budget: what it has spent, its windows, and its children's credit.
#include <algorithm>

#include "sources/bpf/follow/target.h"

namespace livebytes {
namespace {

// Its births reach the inference only once it has closed.
constexpr Duration kLongestObjectWindow = std::chrono::seconds(3);
// A process that makes few objects could afford one after another, but each costs the tracer time too.
constexpr Duration kRestAfterWholeWindow = std::chrono::seconds(10);

}  // namespace

void Target::open_window() {
  attach_probes(!held_);
  open_tables(windowed_among(context_.settings.plan.views));
  // Not before, or calls made while the probes were being attached would end a window that had no tables.
  slot_.begin_window(expenses_.windows ? expenses_.windows->sizes_passed_over() : 0);
  window_began_ = monotonic_now();
  cost_before_window_ = cost_meter_.cost_so_far();
}

void Target::open_object_window() {
  if (const Status described = code_.describe_births(true); !described) {
    next_object_window_ = monotonic_now() + kRestAfterWholeWindow;
    return warn(warning_from("the lines of Python's small objects may be missed", described.error()));
  }
  object_window_began_ = monotonic_now();
  attach_probes(false);
  // The limit comes first, as it tells the probes that the table is this window's. Other probes that are on keep half.
  slot_.begin_object_window(expenses_.windows->budget().limit_after(cost_meter_.counts(), is_probing() ? 0.5 : 1),
                            context_.aims.sought_in(id()).objects);
  open_tables({View::kPython});
}

void Target::close_object_window() {
  if (!object_window_began_) return;
  slot_.close_object_window(*std::exchange(object_window_began_, std::nullopt));
  probes_off_at_ = monotonic_now() + kTakingProbesOff;
  attachment_->keep_only(views_to_probe());
}

void Target::close_window() {
  close_object_window();
  const std::optional<Duration> opened = expenses_.windows ? expenses_.windows->probing_since() : std::nullopt;
  if (!opened) return;
  note_sharers();
  note_coarsened();
  if (has_windowed_probes()) probes_off_at_ = monotonic_now() + kTakingProbesOff;
  expenses_.windows->close();
  apply_budget();
  slot_.close_window(std::max(*opened, window_began_), cost_meter_.cost_so_far() - cost_before_window_);
  if (attachment_) attachment_->keep_only(views_to_probe());
  publish();
}

bool Target::has_windowed_probes() const { return is_probing() && !windowed_among(probed_views_).empty(); }

void Target::account(Moment moment, bool may_open_window) {
  note_sharers();
  Spending spending = cost_meter_.read(moment, expenses_.strays_until);
  spending.rss_bytes = process_.rss_bytes;
  const Sought sought = context_.aims.sought_in(id());
  spending.sought_sizes = sought.sizes;
  if (object_window_began_ && moment.time - *object_window_began_ > kLongestObjectWindow) {
    close_object_window();
    next_object_window_ = moment.time + kRestAfterWholeWindow;
  }
  spending.seeks_objects = sought.objects != 0 && context_.settings.plan.labels_objects && code_.has_births() &&
                           moment.time >= next_object_window_;
  may_open_window &= !object_window_began_;
  if (context_.settings.plan.labels_objects && sought.objects == 0 && !object_window_began_)
    (void)code_.describe_births(false);
  expenses_.slowdown.add(spending.running_time(), spending.probes);
  process_.slowdown = expenses_.slowdown.ratio();
  std::optional<WindowPolicy>& windows = expenses_.windows;
  if (!windows) return;
  const WindowPolicy::Action action = windows->account(spending, moment.time, may_open_window);
  apply_budget();
  if (action == WindowPolicy::Action::kOpenWindow) open_window();
  if (action == WindowPolicy::Action::kOpenObjectWindow) open_object_window();
  if (action == WindowPolicy::Action::kCloseWindow) close_window();
  if (action == WindowPolicy::Action::kBecomeContinuous) {
    process_.anonymous_bytes_at_start = process_.anonymous_bytes;
    note_seen_only_since(windows->probing_since().value_or(moment.time));
  }
}

void Target::account_at_end(Moment moment) {
  // The kernel adds up CPU time at clock ticks, and a short child may not have met one. A fork and an exit take this
  // long.
  constexpr Duration kLeastCpuTime = std::chrono::microseconds(300);
  moment.cpu_time = std::max(moment.cpu_time, std::min(moment.time - cost_meter_.started(), kLeastCpuTime));
  account(moment, false);
}

void Target::apply_budget() {
  if (!expenses_.windows) return;
  const Budget& budget = expenses_.windows->budget();
  slot_.set_limit(budget.limit_after(cost_meter_.counts()));
  slot_.set_page_shift(budget.page_shift());
  slot_.set_mapping_shift(budget.mapping_shift());
  const std::optional<Duration> since = expenses_.windows->probing_since();
  slot_.set_takes_fingerprints(since && monotonic_now() - *since < kFingerprintsFor);
  slot_.set_children_can_wait(!held_ && !is_probing());
}

Expenses Target::provide_for_child(Duration when, bool shares_memory) {
  constexpr Duration kPutOffFor = std::chrono::milliseconds(10);
  expenses_.has_had_children = true;
  Expenses child{.start = {.time = when}, .heir = pid()};
  if (!expenses_.windows) return child;
  if (!shares_memory) close_object_window();
  if (is_probing()) account(cost_meter_.now(), false);
  child.windows = expenses_.windows->for_child(when, held_);
  apply_budget();
  if (!child.is_probing() && !held_) child.put_off_until = when + kPutOffFor;
  if (shares_memory) return child;
  if (!child.is_probing() && !children_exec_) close_window();
  child.strays_until = has_windowed_probes() ? Duration::max() : std::max(probes_off_at_, expenses_.strays_until);
  child.strays_from = has_windowed_probes() ? pid() : expenses_.strays_from;
  return child;
}

void Target::take_back_breakpoints() {
  children_exec_ = false;
  close_window();
}

void Target::inherit(const Expenses& child) {
  expenses_.slowdown.add(child.slowdown);
  expenses_.slowdown.add({}, kFollowingChild);
  if (!expenses_.windows || !child.windows) return;
  expenses_.windows->inherit_from(*child.windows);
  apply_budget();
  if (expenses_.windows->budget().is_spent()) close_window();
  if (child.put_off_until) {
    warn({"some of its children ended too soon to be traced within the budget, and are not listed",
          "launch it with livebytes trace to see all of a short life"});
  }
}

void Target::note_sharers() {
  if (attachment_) cost_meter_.note_sharers(attachment_->sharers());
}

}  // namespace livebytes
