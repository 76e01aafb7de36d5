#include "sources/bpf/count/aggregator.h"

#include <algorithm>

namespace livebytes {
namespace {

// Ages need a pass over every live block, which beyond this many would hold up the report.
constexpr std::uint64_t kMaxBlocksForAges = 2'000'000;
// Sweeps pause for this many times as long as they take.
constexpr int kSweepPause = 20;
constexpr std::size_t kMostTroubles = 32;
constexpr std::size_t kMostFingerprints = 32 << 10;

}  // namespace

void Aggregator::apply_updates() {
  UpdateQueue::Batch batch = updates_.take();
  for (Update& update : batch.updates) std::visit([this](auto& kind) { this->apply(kind); }, update);
  events_complete_until_ = batch.complete_until;
  dropped_events_ += batch.dropped;
  calls_.print();
}

void Aggregator::apply(SiteFound& update) {
  const std::unique_ptr<lb_site_note> note = std::move(update.note);
  Site* site = registry_.add(std::move(update));
  if (!site || !note || site->detail) return;
  const auto record = records_.find(registry_.table(site->table).process);
  notes_.apply(*note, *site, registry_, record == records_.end() ? 0 : record->second.process().pid);
}

void Aggregator::apply(lb_call_event& update) {
  Site* site = registry_.find(SiteId{update.site});
  if (!site || site->inside_allocator) return;
  const ProbedTable& table = registry_.table(site->table);
  const auto record = records_.find(table.process);
  FrameNamer no_modules;
  const bool has_process = record != records_.end() && !table.is_left_behind;
  if (has_process) {
    record->second.frames_at(*site);
  } else {
    frames_of(*site, no_modules);
  }
  calls_.add(update, context_.started, table.slot->view, site->frames);
}

void Aggregator::apply(lb_mapping_event& update) {
  // What an allocator maps is counted as its blocks.
  if (const Site* site = registry_.find(SiteId{update.site}); site && site->inside_allocator) update.site = LB_NO_SITE;
  ProbedTable* table = registry_.find(TableId{update.table});
  if (Mappings* mappings = table ? table->ledger->mappings() : nullptr) mappings->apply(update);
}

void Aggregator::apply(lb_fingerprint_event& update) {
  ProbedTable* table = registry_.find(TableId{update.table});
  if (table && table->fingerprints.size() < kMostFingerprints) table->fingerprints[update.address] = update;
}

void Aggregator::apply(ProcessDiscarded& update) {
  ProcessRecord& record = record_of(update.process);
  if (update.successor) record_of(*update.successor).inherit_findings(record);
  record.apply(update);
}

void Aggregator::apply(ReachFound& update) {
  const auto record = records_.find(update.process);
  if (record == records_.end()) return;
  record->second.apply(update);
  has_new_reach_ = true;
}

void Aggregator::apply(ObjectsFound& update) {
  if (const auto record = records_.find(update.process); record != records_.end()) record->second.apply(update);
}

bool Aggregator::needs_live_objects(ProcessId id) const {
  const auto record = records_.find(id);
  return record != records_.end() && record->second.object_table();
}

BirthLister Aggregator::live_objects_of(ProcessId id) {
  apply_updates();
  const auto record = records_.find(id);
  return record == records_.end() ? BirthLister() : record->second.live_objects();
}

std::optional<TableId> Aggregator::heap_table_of(ProcessId id) const {
  const auto record = records_.find(id);
  return record == records_.end() ? std::nullopt : record->second.heap_table();
}

BirthLister Aggregator::live_births_of(ProcessId id) {
  apply_updates();
  const auto record = records_.find(id);
  return record == records_.end() ? BirthLister() : record->second.live_births();
}

std::vector<WindowBirths> Aggregator::take_births(ProcessId id) {
  const auto record = records_.find(id);
  return record == records_.end() ? std::vector<WindowBirths>() : record->second.take_births();
}

void Aggregator::apply(TraceTrouble& update) {
  if (!update.lost_a_process) return add_once(troubles_, std::move(*update.warning), kMostTroubles);
  auto& [warning, count] = lost_processes_[update.warning->message];
  warning = std::move(*update.warning);
  ++count;
}

bool Aggregator::has_unswept_window() const {
  return std::ranges::any_of(records_, [](const auto& entry) { return entry.second.windows().awaits_sweep(); });
}

Result<Tallies> Aggregator::remove_closed_blocks(Duration now) {
  if (!closed_tables_hold_blocks(registry_)) return Tallies();
  if (has_unswept_window()) {
    const Tallies ages = LB_TRY(tally_blocks(registry_, context_.kernel, now, BlockFate::kKeep, 0));
    for (const auto& [id, record] : records_) record.windows().keep_first_half(registry_, ages);
  }
  return tally_blocks(registry_, context_.kernel, now, BlockFate::kRemove, context_.settings.listed_blocks);
}

void Aggregator::sweep(Duration now) {
  const Duration begun = monotonic_now();
  const Result<Tallies> tallies = remove_closed_blocks(now);
  next_sweep_ = now + (monotonic_now() - begun) * kSweepPause;
  // The tables stay for the next try, as blocks that were left behind could never be removed without them.
  if (!tallies)
    return add_once(troubles_, warning_from("the figures of windows and ended processes may be low", tallies.error()),
                    kMostTroubles);
  for (auto& [id, record] : records_) record.sweep(*tallies);
  registry_.release_closed_tables();
}

void Aggregator::reclaim(Duration now) {
  const ReclaimClock clock{now, events_complete_until_};
  std::vector<SiteId> in_use;
  for (auto& [id, record] : records_) {
    if (const auto site = record.site_of_death()) in_use.push_back(*site);
    record.reclaim_code(clock);
    record.forget_fingerprints(now);
  }
  if (const Status reclaimed = reclaim_sites(registry_, context_.kernel, clock, in_use); !reclaimed) {
    add_once(troubles_, warning_from("stacks that hold nothing were kept", reclaimed.error()), kMostTroubles);
  }
}

void Aggregator::maintain(Duration now) {
  apply_updates();
  const bool due = std::ranges::any_of(records_, [](const auto& entry) { return entry.second.awaits_sweep(); });
  if (due && now >= next_sweep_) sweep(now);
  std::erase_if(records_, [&](const auto& entry) { return entry.second.can_be_forgotten(now); });
  reclaim(now);
}

void Aggregator::check_watchlist(SnapshotBuilder& builder, Duration now) {
  constexpr int kPause = 100;
  const ViewSet& views = context_.settings.plan.views;
  if ((now < next_watchlist_check_ && !stopped_) ||
      !(views.contains(View::kResident) || views.contains(View::kMappings)))
    return;
  // Not by the clock, or a check that had to wait for a CPU would put off the next by a hundred times the wait.
  const Duration begun = thread_cpu_time();
  const Result<WatchedByTable> watched = read_watchlist(registry_, context_.kernel);
  if (!watched)
    return builder.warn(warning_from("mappings and swapped pages that have gone are still counted", watched.error()));
  for (auto& [id, record] : records_) lost_in_swap_ += record.check_watchlist(*watched, builder.elapsed());
  // A check that is quick is made for every snapshot.
  next_watchlist_check_ = now + std::max((thread_cpu_time() - begun) * kPause - std::chrono::seconds(1), Duration());
}

Tallies Aggregator::tally_for_snapshot(SnapshotBuilder& builder, Duration now) {
  const TraceSettings& settings = context_.settings;
  const bool picks_by_age = settings.older != Duration();
  const bool wants_ages = settings.measure_ages && context_.kernel.block_count() <= kMaxBlocksForAges;
  if (!std::exchange(has_new_reach_, false) && !picks_by_age && !wants_ages && settings.listed_blocks == 0) return {};
  Result<Tallies> tallies = tally_blocks(registry_, context_.kernel, now, BlockFate::kKeep, settings.listed_blocks);
  if (tallies) return tallies.take();
  builder.warn(warning_from(picks_by_age ? "blocks of every age are counted, despite --older" : "blocks have no age",
                            tallies.error()));
  return {};
}

void Aggregator::collect(SnapshotBuilder& builder, Duration now) {
  apply_updates();
  const auto leaves_something = [](const auto& entry) { return entry.second.leaves_something(); };
  if (has_unswept_window() || std::ranges::any_of(records_, leaves_something)) sweep(now);
  check_watchlist(builder, now);
  const Tallies tallies = tally_for_snapshot(builder, now);
  for (auto& [id, record] : records_) {
    record.confirm_failures(stopped_ ? Duration::max() : now);
    record.report(builder, tallies);
  }
  leftovers_.report(builder, tallies);
  if (whole_kernel_) whole_kernel_->report(builder, tallies);
  if (auto warning = notes_.warning()) builder.warn(std::move(*warning));
  builder.lose(&Lost::blocks, lost_in_swap_,
               {"sampled pages were not found again after they were swapped out, and have left the resident view",
                "they were freed, or moved with mremap; the heap and objects views are not affected"});
  builder.lose(&Lost::events, calls_.dropped(), {"lines of --calls were dropped, as nothing was reading them", ""});

  builder.note_sampling(context_.settings.sample_bytes);
  for (const Warning& warning : troubles_) builder.warn(warning);
  for (const auto& [message, lost] : lost_processes_) builder.lose(&Lost::events, lost.second, lost.first);
  builder.lose(&Lost::events, dropped_events_,
               {"mapping, device, call or finding events were lost, as livebytes could not keep up with them",
                "trace fewer views or processes, or give livebytes more CPU time"});
}

}  // namespace livebytes
