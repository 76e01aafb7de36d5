#include "tracing/target.h"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "kernel/maps.h"
#include "plan/view_slots.h"
#include "process/identity.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxWarnings = 32;
// Probes that stay on for longer than this have turned out to fit the budget.
constexpr Duration kLongestWindow = std::chrono::seconds(10);
// A program that has just started has not loaded its allocator yet.
constexpr Duration kStartingUp = std::chrono::milliseconds(100);

}  // namespace

Target::Target(TargetContext& context, Origin origin)
    : context_(context),
      slot_(origin.slot),
      held_(origin.held),
      dormant_(origin.dormant),
      forked_(origin.forked),
      process_{.id = ProcessId{++context.last_process_id},
               .pid = origin.pid,
               .comm = std::move(origin.comm),
               .seen_since = monotonic_now() - context.started,
               .seen_from_start = origin.held},
      code_(context.kernel, origin.slot),
      tables_(context.kernel, context.updates, process_.id, origin.slot),
      meter_(context.kernel, origin.pid, origin.slot),
      budget_(context.options.max_overhead),
      window_start_(monotonic_now()),
      attachment_(std::move(origin.attachment)),
      ran_ahead_(!origin.held) {
  store_shared<__u32>(context_.kernel.processes[slot_].hold, held_);
  if (budget_) store_shared<__u64>(context_.kernel.processes[slot_].call_limit, budget_->calls_left() + 1);
  publish();
}

Target::~Target() { context_.kernel.processes.release(slot_); }

void Target::note_new_code(bool waiting) {
  stale_ = true;
  ran_ahead_ |= !waiting;
}

void Target::refresh() {
  if (!std::exchange(stale_, false) || dormant_) return;
  const Status updated = update_code();
  // A process that has ended is told apart by its exit, which follows.
  if (!updated && find_live_thread(pid())) warn({updated.error().message(), updated.error().hint()});
  if (updated && !std::exchange(tables_open_, true)) {
    (void)tables_.open(std::nullopt, 0);
    open_tables(context_.options.views);
    identify();
    read_limit();
    if (const auto status = read_status(live_thread())) process_.anonymous_bytes_at_start = status->anonymous_bytes;
  }
  if (python_) tables_.add_arena_site();
  ran_ahead_ = !held_;
  // Other allocators have ways to a block that get no probe.
  const auto feeds_heap = [](const auto& loaded) { return loaded->plan.views.contains(View::kHeap); };
  const bool only_libc = std::count_if(binaries_.begin(), binaries_.end(), feeds_heap) == 1 && !hides_heap_;
  store_shared<__u32>(context_.kernel.processes[slot_].sees_every_block,
                      process_.seen_from_start && !forked_ && only_libc);
  publish();
}

Status Target::update_code() {
  if (!attachment_) {
    const auto tid = find_live_thread(pid());
    if (!tid) return Error("it has ended");
    attachment_ = std::make_unique<Attachment>(context_.kernel.uprobes, context_.crowds, Anchor{pid(), *tid});
  }
  store_shared<__u32>(context_.kernel.processes[slot_].anchor_tid, live_thread());
  auto changes = code_.refresh(live_thread(), context_.binaries);
  if (!changes) return changes.error().with_hint("tracing another user's process needs CAP_SYS_PTRACE");
  for (const CodeMap::Added& code : changes->added) add_binary(code);
  if (!changes->added.empty()) {
    for (const auto& loaded : binaries_) attach(loaded);
  }
  if (!changes->warnings.empty() && !find_live_thread(pid())) return Error("it has ended");
  for (Warning& warning : changes->warnings) warn(std::move(warning));
  return {};
}

void Target::add_binary(const CodeMap::Added& code) {
  const LoadedBinary& loaded = *code.loaded;
  if (!binaries_.insert(code.loaded).second) return;
  context_.updates.post(ModuleMapped{process_.id, loaded.module, loaded.symbolizer, loaded.interpreter});
  for (const Warning& warning : loaded.warnings) warn(warning);
  hides_heap_ |= loaded.plan.has_hidden_allocator || (loaded.interpreter && loaded.interpreter->free_threaded);
  if (!loaded.interpreter || python_) return;
  python_.emplace(code, live_thread(), process_.id, context_.kernel.processes[slot_].python);
  if (const auto caveat = python_->small_object_caveat(); caveat && context_.options.views.contains(View::kPython)) {
    warn(*caveat);
    context_.updates.post(ViewInexact{process_.id, View::kPython});
  }
}

ViewSet Target::probe_views() const {
  ViewSet views = context_.options.views;
  if (views.contains(View::kPython) && python_ && python_->uses_malloc()) {
    views.erase(View::kPython);
    views.insert(View::kHeap);
  }
  for (const View view : ViewSet(views)) {
    if (!window_start_ && view != View::kDevice && view != View::kPinned) views.erase(view);
  }
  return views;
}

void Target::attach(const std::shared_ptr<const LoadedBinary>& loaded) {
  if (const Status attached = attachment_->attach(loaded, probe_views()); !attached) {
    if (attached.error().code() == ESRCH) return;
    return warn({loaded->binary->path + " is not traced: " + attached.error().message(), attached.error().hint()});
  }
  const bool adds_view = !std::ranges::includes(probed_views_, loaded->plan.views);
  if (adds_view && ran_ahead_ && (probed_views_.empty() || process_.seen_from_start)) {
    process_.seen_since = monotonic_now() - context_.started;
    process_.seen_from_start = false;
  }
  for (const View view : loaded->plan.views) probed_views_.insert(view);
}

void Target::identify() {
  cgroups_ = read_cgroups(live_thread());
  ContainerIdentity identity = parse_container(cgroups_);
  process_.container = std::move(identity.container);
  process_.pod_uid = std::move(identity.pod_uid);
  process_.rank = read_rank(live_thread());
}

void Target::look_for_perf_map() {
  if (!runs_jit_code_ || has_perf_map_) return;
  auto file = open_perf_map(live_thread());
  has_perf_map_ = static_cast<bool>(file);
  if (file) context_.updates.post(PerfMapFound{process_.id, file.take()});
}

void Target::open_tables(const ViewSet& views) {
  for (const View view : views) {
    if (!window_start_ && windowed_views().contains(view)) continue;
    const Status opened = tables_.open(view, context_.options.sample_bytes);
    if (!opened) warn({opened.error().message(), opened.error().hint()});
  }
}

// Without allocator probes, the mapped view could not tell the program's mappings from the allocator's.
ViewSet Target::windowed_views() const {
  ViewSet views = context_.options.views;
  for (const View always_on : {View::kResident, View::kDevice, View::kPinned}) views.erase(always_on);
  return views;
}

void Target::close_window() {
  if (!window_start_) return;
  note_neighbours();
  note_coarsened();
  tables_.close(windowed_views(), *std::exchange(window_start_, std::nullopt));
  if (attachment_) attachment_->keep_only(probe_views());
  budget_->close_window();
  process_.mode = Mode::kWindows;
  publish();
}

void Target::note_coarsened() {
  const lb_process& shared = context_.kernel.processes[slot_];
  if (load_shared(shared.least_page_shift) != 0) {
    warn({"fewer of its pages are sampled, as their table was nearly full", "trace fewer processes at once"});
  }
  const std::uint32_t period = load_shared(shared.least_period);
  if (period == 0) return;
  for (const View view : context_.options.views) {
    if (lb_is_sampled(slot_of(view)->slot)) context_.updates.post(ViewInexact{process_.id, view, period});
  }
  warn({"some of its blocks were sampled, so its figures are estimates, as the table of live blocks was nearly full",
        "raise --max-blocks, or use --sample or --min-size"});
  publish();
}

void Target::open_window() {
  window_start_ = monotonic_now();
  for (const auto& loaded : binaries_) attach(loaded);
  open_tables(windowed_views());
  // Not before, or calls made while the probes were being attached would end a window that had no tables.
  store_shared<__u32>(context_.kernel.processes[slot_].over_budget, 0);
}

void Target::keep_to_budget(const CostReading& from, const CostReading& to) {
  budget_->account({.wall = to.time - from.time,
                    .cpu = to.cpu_time - from.cpu_time,
                    .probes = Duration(static_cast<std::int64_t>(to.added_ns - from.added_ns)),
                    .pages = Duration(to.counts.page_ns - from.counts.page_ns),
                    .calls = to.counts.calls - from.counts.calls,
                    .rss_bytes = process_.rss_bytes});
  lb_process& shared = context_.kernel.processes[slot_];
  store_shared<__u64>(shared.call_limit, to.counts.calls + budget_->calls_left() + 1);
  store_shared<__u32>(shared.tables[LB_SLOT_RESIDENT].period, budget_->page_shift());
  if (window_start_ && to.time - *window_start_ > kLongestWindow && process_.mode == Mode::kWindows) {
    process_.mode = Mode::kContinuous;
    process_.anonymous_bytes_at_start = process_.anonymous_bytes;
    process_.seen_since = *window_start_ - context_.started;
    process_.seen_from_start = false;
  }
  if (!window_start_ && tables_open_ && budget_->may_open_window() && !load_shared(shared.frozen)) open_window();
}

void Target::add_site(const lb_site_event& event, std::span<const __u64> frames) {
  // The stack may run through code that was mapped just before.
  refresh();
  SiteFound site{event.table, event.site, event.hash, event.stack.complete != 0};
  site.frames.reserve(frames.size());
  for (const std::uint64_t frame : frames) site.frames.push_back(code_.place(frame));
  const auto in_no_file = [](std::uint64_t frame) { return frame <= LB_ADDRESS_MASK; };
  if (!runs_jit_code_ && std::any_of(site.frames.begin(), site.frames.end(), in_no_file)) {
    runs_jit_code_ = true;
    look_for_perf_map();
  }
  context_.updates.post(std::move(site));
}

void Target::add_code_part(const lb_code_event& event, Bytes object) {
  auto code = python_ ? python_->add_part(event, object, live_thread()) : std::nullopt;
  if (code) context_.updates.post(CodeFound{process_.id, event.code, std::move(*code)});
}

void Target::replace_anchor(bool ended) {
  const Anchor old = attachment_->anchor();
  store_shared<__u32>(context_.kernel.processes[slot_].probes_overlap, 1);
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
    store_shared<__u32>(context_.kernel.processes[slot_].anchor_tid, *tid);
    moved = attachment_->move_to(*tid);
  }
  if (!moved)
    warn({"tracing may have stopped with its first thread: " + moved.error().message(), moved.error().hint()});
  publish();
}

void Target::note_neighbours() {
  if (attachment_) meter_.note_neighbours(attachment_->neighbours());
}

void Target::read_limit() {
  const auto [entry, is_new] = context_.limits.try_emplace(cgroups_);
  if (is_new) entry->second = read_memory_limit(cgroups_);
  if (is_new && !entry->second) entry->second = read_container_limit(cgroups_, proc_path(pid(), "root"));
  if (const std::optional<MemoryLimit>& limit = entry->second) {
    process_.memory_limit_bytes = limit->limit_bytes;
    process_.memory_usage_bytes = limit->usage_bytes;
  }
}

bool Target::measure() {
  const auto status = read_status(live_thread());
  if (status && status->has_memory && !shutting_down_) {
    process_.rss_bytes = status->rss_bytes;
    process_.anonymous_bytes = status->anonymous_bytes;
  }
  read_limit();
  if (auto comm = read_comm(pid())) process_.comm = std::move(*comm);
  look_for_perf_map();
  note_neighbours();
  const auto [from, to] = meter_.read(process_);
  if (budget_) keep_to_budget(from, to);
  // The event for it may not have fitted the buffer.
  note_coarsened();
  context_.kernel.processes.relax_sampling(slot_);
  publish();
  return (status && status->has_memory) || find_live_thread(pid());
}

void Target::begin_shutdown() {
  measure();
  shutting_down_ = true;
}

void Target::finish(const Exit& exit, Duration when) {
  process_.exit = exit;
  process_.exit->oom_killed = exit.signal == SIGKILL && context_.kernel.processes[slot_].death.out_of_memory;
  note_neighbours();
  meter_.read_at_end(process_);
  note_coarsened();
  if (!held_ && probed_views_.empty() && process_.warnings.empty() &&
      (!tables_open_ || when - meter_.started() < kStartingUp)) {
    warn({"it ended before its probes were in place", "launch it with livebytes to see all of a short life"});
  }
  publish();
  context_.updates.post(ProcessEnded{process_.id, when, dormant_});
}

std::unique_ptr<Attachment> Target::discard() {
  context_.updates.post(ProcessEnded{process_.id, monotonic_now(), true});
  return is_anchor(pid()) ? std::move(attachment_) : nullptr;
}

void Target::warn(Warning warning) {
  std::vector<Warning>& warnings = process_.warnings;
  if (warnings.size() < kMaxWarnings && std::find(warnings.begin(), warnings.end(), warning) == warnings.end()) {
    warnings.push_back(std::move(warning));
  }
}

void Target::publish() {
  process_.heap_probed =
      context_.options.views.contains(View::kHeap) && probed_views_.contains(View::kHeap) && !hides_heap_;
  process_.steps = load_shared(context_.kernel.processes[slot_].steps);
  Process process = process_;
  const bool settled =
      process.exit ? held_ || process.warnings.empty() : monotonic_now() - meter_.started() > kStartingUp;
  if (!dormant_ && settled) {
    for (Warning& warning : missing_probe_warnings(context_.options.views, probed_views_)) {
      process.warnings.push_back(std::move(warning));
    }
  }
  context_.updates.post(ProcessChanged{std::move(process), slot_});
}

}  // namespace livebytes
