#include "sources/bpf/follow/target.h"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "process/procfs.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxWarnings = 32;
// A program that has just started has not loaded its allocator yet.
constexpr Duration kStartingUp = std::chrono::milliseconds(100);

}  // namespace

Target::Target(TargetContext& context, Origin origin)
    : context_(context),
      held_(origin.held),
      life_(origin.dormant ? Life::kDormant : Life::kStarting),
      process_{.id = origin.id,
               .pid = origin.pid,
               .comm = std::move(origin.comm),
               .seen_since = monotonic_now() - context.started,
               .seen_from_start = origin.held && origin.expenses.is_probing(),
               .forked = origin.forked},
      slot_(context.kernel, context.updates, origin.id, origin.slot),
      code_(context, origin.id, slot_),
      code_watch_(context.kernel, slot_),
      process_meter_(context.cgroups),
      expenses_(std::move(origin.expenses)),
      cost_meter_(context.kernel, origin.pid, origin.slot, expenses_.start),
      attachment_(std::move(origin.attachment)) {
  slot_.set_hold(held_);
  apply_budget();
  publish();
}

std::optional<TableId> Target::whole_heap_table() const {
  const std::uint32_t table = load_shared(slot_.state().tables[LB_SLOT_HEAP].id);
  const bool is_whole =
      life_ == Life::kTraced && !process_.forked && probed_views_.contains(View::kHeap) && is_probing();
  return is_whole ? std::optional(TableId{table}) : std::nullopt;
}

void Target::note_new_code(bool waiting) {
  new_code_ = std::max(new_code_, waiting ? NewCode::kHeld : NewCode::kRunning);
}

void Target::poll_code(Duration now) {
  if (code_watch_.expects_code(now)) look_for_new_code();
}

void Target::look_for_new_code() {
  if (life_ < Life::kTraced || !code_watch_.has_changed(live_thread())) return;
  note_new_code(false);
  refresh();
}

void Target::refresh() {
  const NewCode new_code = std::exchange(new_code_, NewCode::kNone);
  if (new_code == NewCode::kNone || life_ == Life::kDormant) return;
  const Status updated = update_code(!held_ || new_code == NewCode::kRunning);
  // A process that has ended is told apart by its exit, which follows.
  if (!updated && find_live_thread(pid())) warn({updated.error().message(), updated.error().hint()});
  if (updated && has_stray_breakpoints()) {
    // It has probes of its own now, so its hits are counted.
    account(cost_meter_.now(), false);
    expenses_.strays_until = {};
  }
  if (updated && life_ == Life::kStarting) begin_tracing();
  if (code_.python()) slot_.add_arena_site();

  // Other allocators have ways to a block that get no probe.
  const auto feeds_heap = [](const ProbedBinaryRef& probed) { return probed->plan.views.contains(View::kHeap); };
  const bool only_libc = std::ranges::count_if(code_.binaries(), feeds_heap) == 1 && !code_.hides_heap();
  slot_.set_sees_every_block(has_whole_tables(process_) && only_libc);
  publish();
}

Status Target::update_code(bool ran_unprobed) {
  if (!attachment_) {
    const auto tid = find_live_thread(pid());
    if (!tid) return Error("it has ended");
    attachment_ = std::make_unique<Attachment>(context_.kernel.uprobes, context_.process_counts, Anchor{pid(), *tid});
  }
  slot_.set_anchor(live_thread());
  code_watch_.begin_reading(live_thread());
  CodeMap::Changes changes = LB_TRY(code_.refresh(live_thread()));
  code_watch_.end_reading(live_thread());
  for (Warning& warning : changes.caveats) warn(std::move(warning));
  if (!changes.added.empty()) attach_probes(ran_unprobed);
  // A process that ends meanwhile makes all its files unreadable, which is no fault of theirs.
  if (!changes.unusable_files.empty() && !find_live_thread(pid())) return Error("it has ended");
  for (Warning& warning : changes.unusable_files) warn(std::move(warning));
  return {};
}

ViewSet Target::affordable(ViewSet views) const {
  if (!is_probing()) std::erase_if(views, [](View view) { return view->pauses; });
  return views;
}

ViewSet Target::views_to_probe() const {
  ViewSet views = context_.settings.plan.views;
  if (code_.python() && code_.python()->uses_malloc() && views.erase(View::kPython) != 0) views.insert(View::kHeap);
  views = affordable(std::move(views));
  if (object_window_began_) views.insert(View::kPython);
  return views;
}

void Target::attach_probes(bool ran_unprobed) {
  const ViewSet views = views_to_probe();
  for (const ProbedBinaryRef& probed : code_.binaries()) {
    if (const Status attached = attachment_->attach(probed, views); !attached) {
      if (attached.error().code() != ESRCH)
        warn(warning_from(probed->binary().path + " is not traced", attached.error()));
      continue;
    }
    const bool adds_view = !std::ranges::includes(probed_views_, probed->plan.views);
    if (adds_view && ran_unprobed && (probed_views_.empty() || process_.seen_from_start))
      note_seen_only_since(monotonic_now());
    probed_views_.insert(probed->plan.views.begin(), probed->plan.views.end());
  }
}

void Target::note_seen_only_since(Duration time) {
  process_.seen_since = time - context_.started;
  process_.seen_from_start = false;
}

void Target::begin_tracing() {
  life_ = Life::kTraced;
  expenses_.put_off_until.reset();
  // If this fails, so do the views' tables, and they say why.
  (void)slot_.open_table(nullptr, 0);
  open_tables(affordable(context_.settings.plan.views));
  process_meter_.identify(live_thread(), process_);
}

void Target::open_tables(const ViewSet& views) {
  for (const View view : views) {
    const Status opened = slot_.open_table(slot_of(view), context_.settings.sample_bytes);
    if (!opened) warn({opened.error().message(), opened.error().hint()});
  }
}

void Target::note_coarsened() {
  if (load_shared(slot_.state().least_page_shift) != 0) {
    warn({"fewer of its pages are sampled, as their table was nearly full", "trace fewer processes at once"});
  }
  const std::uint32_t period = load_shared(slot_.state().least_period);
  if (period == 0) return;
  for (const View view : context_.settings.plan.views) {
    if (lb_is_sampled(slot_of(view)->slot)) context_.updates.post(ViewInexact{id(), view, period});
  }
  warn({"some of its blocks were sampled, so its figures are estimates, as the table of live blocks was nearly full",
        context_.kernel.blocks.remedy_for_lack_of_room()});
  publish();
}

void Target::add_site(SiteFound site) {
  // The stack may run through code that was mapped just before.
  refresh();
  if (std::ranges::any_of(site.words, [](std::uint64_t word) { return word <= LB_ADDRESS_MASK; })) look_for_new_code();
  code_.add_site(std::move(site), live_thread());
}

void Target::replace_anchor(bool ended) {
  const Anchor old = attachment_->anchor();
  slot_.note_probes_overlap();
  if (ended && context_.kernel.uprobes.uses_perf_events(old)) {
    warn({"calls were missed for a moment, when the thread that carried the probes ended",
          "attach again, or launch it with livebytes"});
  }
  // The chosen thread may end before it is reached.
  constexpr int kTries = 8;
  Status moved;
  for (int tried = 0; tried < kTries && (tried == 0 || (!moved && moved.error().code() == ESRCH)); ++tried) {
    const auto tid = find_live_thread(pid(), old.tid);
    if (!tid) return;
    slot_.set_anchor(*tid);
    moved = attachment_->move_to(*tid);
  }
  if (!moved) warn(warning_from("tracing may have stopped with its first thread", moved.error()));
  publish();
}

bool Target::measure() {
  if (load_shared(slot_.state().frozen_by_python) != 0) thaw_if_it_lives_on();
  const bool has_memory = process_meter_.measure(live_thread(), process_);
  look_for_new_code();
  code_.look_for_perf_map(live_thread());
  account(cost_meter_.now(), life_ == Life::kTraced && !load_shared(slot_.state().frozen));
  cost_meter_.describe_calls(process_);
  // The event for it may not have fitted the buffer.
  note_coarsened();
  slot_.relax_sampling();
  publish();
  return has_memory || find_live_thread(pid());
}

// A program that embeds Python may go on without it, or start it again.
void Target::thaw_if_it_lives_on() {
  constexpr Duration kLongestGoodbye = std::chrono::seconds(3);
  if (load_shared(slot_.state().has_called_exit) != 0 || !code_.has_outlived_python(live_thread())) return;
  if (!finalised_at_) finalised_at_ = monotonic_now();
  if (monotonic_now() - *finalised_at_ < kLongestGoodbye) return;
  process_.frozen = false;
  if (is_probing()) {
    slot_.close_window(window_began_, {});
    open_tables(windowed_among(context_.settings.plan.views));
  }
  slot_.set_sees_every_block(false);
  slot_.thaw();
  note_seen_only_since(monotonic_now());
  process_.anonymous_bytes_at_start = process_.anonymous_bytes;
  warn({"it lived on after its Python shut down, so its tables of blocks began again, and the others missed that time",
        ""});
}

void Target::begin_shutdown() {
  measure();
  process_.frozen = true;
  publish();
}

void Target::finish(const Exit& exit, Moment when) {
  process_.exit = exit;
  process_.ended_at = when.time - context_.started;
  process_.exit->oom_killed = exit.signal == SIGKILL && slot_.state().death.out_of_memory;
  // The event leaves out threads that were ending at the same time.
  if (life_ >= Life::kTraced) when.cpu_time = std::max(when.cpu_time, cost_meter_.now().cpu_time);
  account_at_end(when);
  cost_meter_.describe_all_calls(process_);
  if (exit.signal) expenses_.put_off_until.reset();
  if (expenses_.put_off_until) return context_.updates.post(ProcessDiscarded{id(), when.time});
  note_coarsened();
  const bool too_soon = life_ < Life::kTraced || when.time - cost_meter_.started() < kStartingUp;
  if (!held_ && probed_views_.empty() && process_.warnings.empty() && too_soon) {
    warn({"it ended before its probes were in place", "launch it with livebytes to see all of a short life"});
  }
  publish();
  context_.updates.post(life_ == Life::kDormant ? Update(ProcessDiscarded{id(), when.time})
                                                : ProcessEnded{id(), when.time});
}

void Target::give_way_to(Origin& successor, Moment when) {
  close_object_window();
  account_at_end(when);
  context_.updates.post(ProcessDiscarded{id(), monotonic_now(), successor.id});
  if (is_anchor(pid())) successor.attachment = std::move(attachment_);
  Expenses& expenses = successor.expenses = std::move(expenses_);
  expenses.start = cost_meter_.last();
  expenses.strays_until = {};
  if (expenses.windows) expenses.windows->begin_program(when.time);
}

void Target::warn(Warning warning) { add_once(process_.warnings, std::move(warning), kMaxWarnings); }

void Target::publish() {
  const ViewSet& views = context_.settings.plan.views;
  auto process = std::make_unique<Process>(process_);
  process->mode = expenses_.windows ? expenses_.windows->mode() : Mode::kContinuous;
  process->heap_probed = views.contains(View::kHeap) && probed_views_.contains(View::kHeap) && !code_.hides_heap();
  process->probed_views = probed_views_;
  // One group of probes feeds both.
  if (probed_views_.contains(View::kDevice)) process->probed_views.insert(View::kPinned);
  process->steps = load_shared(slot_.state().steps);
  process->unknown_frees = load_shared(slot_.state().unknown_frees);
  process->unknown_device_frees = load_shared(slot_.state().unknown_device_frees);
  const Duration ending(load_shared(slot_.state().ending_ns));
  if (ending != Duration() && monotonic_now() - ending < Duration(LB_LONGEST_ENDING_NS))
    process->ending_since = ending - context_.started;
  const bool settled =
      process->exit ? held_ || process->warnings.empty() : monotonic_now() - cost_meter_.started() > kStartingUp;
  if (life_ != Life::kDormant && settled) {
    for (Warning& warning : missing_probe_warnings(views, probed_views_, code_.is_go()))
      process->warnings.push_back(std::move(warning));
  }
  context_.updates.post(ProcessChanged{std::move(process), SlotId{slot()}});
}

}  // namespace livebytes
