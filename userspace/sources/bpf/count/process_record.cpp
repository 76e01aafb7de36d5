#include "sources/bpf/count/process_record.h"

#include "process/live_process.h"
#include "process/process_meter.h"
#include "process/resident.h"
#include "sources/bpf/count/file_rows.h"
#include "sources/bpf/count/object_rows.h"
#include "sources/bpf/count/rows.h"
#include "sources/bpf/count/table_births.h"

namespace livebytes {
namespace {

// Many programs leave what main held to the kernel.
constexpr std::uint64_t kLeastLostAtExit = 1 << 20;
// They wait while a census of the process runs.
constexpr std::size_t kMostWaitingWindows = 32;

// The resident view counts a page until it is freed, which can be long after it has left the RSS.
std::optional<Warning> explain_surplus_pages(Process process, const std::vector<Table>& tables) {
  constexpr std::uint64_t kLeastSurplus = 32 << 20;
  const auto resident = std::ranges::find(tables, View::kResident, &Table::view);
  if (resident == tables.end() || process.frozen || process.ending_since) return std::nullopt;
  std::uint64_t bytes = 0;
  for (const Stack& row : resident->rows) bytes += row.live_bytes;
  const auto is_far_more = [&] { return bytes > levels_of(process)[Level::kAnonymous] / 2 * 3 + kLeastSurplus; };
  // The follower's figures may be a second old.
  if (!is_far_more() || !measure_memory(process.pid, process) || !is_far_more()) return std::nullopt;
  return Warning{
      "the resident view has far more than its anonymous memory: the rest is still allocated, in huge pages that it "
      "has unmapped in part, or in pages that only its forked children keep",
      "the kernel splits such huge pages when memory runs short; MADV_NOHUGEPAGE avoids them"};
}

}  // namespace

void ProcessRecord::apply(ProcessChanged& update) {
  // These two are measured here, at each snapshot.
  update.process->steps = std::max(update.process->steps, process_.steps);
  update.process->mapped_resident_bytes = process_.mapped_resident_bytes;
  process_ = std::move(*update.process);
  slot_ = update.slot;
}

void ProcessRecord::apply(ModuleMapped& update) {
  namer_.add_module(update.module, std::move(update.symbolizer), std::move(update.interpreter));
}

void ProcessRecord::apply(TableOpened& update) {
  const Counted counted = update.slot ? update.slot->counted : Counted::kBlocks;
  context_.registry.open(update.table, {.process = process_.id,
                                        .slot = update.slot,
                                        .ledger = make_ledger(counted, context_.kernel, handles_),
                                        .stackless_site = update.stackless_site,
                                        .sampled = update.sampled,
                                        .least_age = context_.settings.older,
                                        .steps_at_last_rows = process_.steps});
  tables_.push_back(update.table);
}

void ProcessRecord::apply(ViewInexact& update) {
  inexact_.insert(update.view);
  sees_only_births_ |= update.sees_only_births;
  coarsest_sample_bytes_ = std::max(coarsest_sample_bytes_, update.sample_bytes);
}

void ProcessRecord::apply(WindowClosed& update) {
  std::vector<TableId> closed;
  std::erase_if(tables_, [&](TableId id) {
    ProbedTable& table = context_.registry.table(id);
    if (!table.slot || !table.slot->view->pauses || (update.has_only_objects && !has_only_births(table))) return false;
    table.closed_at = update.end;
    if (!has_only_births(table)) closed.push_back(id);
    if ((table.slot->view != View::kHeap && !has_only_births(table)) || !context_.settings.infers) return true;
    table.window = {update.start, update.end, update.probes, -static_cast<std::int64_t>(update.unknown_frees),
                    update.is_whole};
    closed_heaps_.push_back(id);
    return true;
  });
  if (!update.has_only_objects) live_objects_.reset();
  if (closed.empty() || !update.is_whole) return;
  windows_.close({process_.id, update.start - context_.started, update.end - context_.started}, std::move(closed),
                 context_.registry);
}

void ProcessRecord::apply(CodeFound& update) { namer_.code().add(update.id, std::move(*update.code)); }

std::optional<TableId> ProcessRecord::table_for(View view) const {
  const auto found = std::ranges::find_if(tables_, [&](TableId id) {
    const ViewSlot* slot = context_.registry.table(id).slot;
    return slot && slot->view == view;
  });
  return found == tables_.end() ? std::nullopt : std::optional(*found);
}

BirthLister ProcessRecord::live_births() {
  const auto id = heap_table();
  return id && slot_ ? births_of_open(*id, context_.registry.table(*id), context_.kernel, namer_) : BirthLister();
}

std::optional<TableId> ProcessRecord::object_table() const {
  return slot_ && sees_only_births_ && !context_.settings.plan.labels_objects ? table_for(View::kPython) : std::nullopt;
}

BirthLister ProcessRecord::live_objects() {
  const auto id = object_table();
  if (!id) return {};
  const BirthLister lister = births_of_open(*id, context_.registry.table(*id), context_.kernel, namer_);
  return lister ? lister : [](const auto& /*visit*/) { return Status(); };
}

void ProcessRecord::forget_fingerprints(Duration now) {
  if (process_.mode != Mode::kContinuous || now - context_.started - process_.seen_since <= kFingerprintsFor) return;
  for (const auto id : {heap_table(), object_table()}) {
    if (id) context_.registry.table(*id).fingerprints = decltype(ProbedTable::fingerprints)();
  }
}

void ProcessRecord::apply(ReachFound& update) {
  has_reach_ = true;
  if (const auto table = heap_table()) context_.registry.table(*table).reach = std::move(update.reach);
}

void ProcessRecord::apply(EventOf<lb_handle_event>& update) {
  const lb_handle_event& event = *update.event;
  const std::vector<ProbedFunction>& functions = context_.settings.plan.functions;
  if (event.operation == LB_OP_CALL) {
    findings_.note_success(event.tid, event.function);
  } else if (event.operation >= LB_OP_CREATE && event.operation <= LB_OP_UNMAP) {
    handles_->apply(event);
  } else if (event.function < functions.size()) {
    bound_.apply(event, functions[event.function].symbol, process_.seen_from_start);
  }
}

void ProcessRecord::apply(EventOf<lb_finding_event>& update) {
  const auto stack_at = [this](std::uint32_t id) {
    Site* site = context_.registry.find(SiteId{id});
    if (!site || context_.registry.table(site->table).process != process_.id) return NamedStack{};
    return NamedStack{site->hash, &frames_of(*site, namer_)};
  };
  const auto block_near = [this](std::uint64_t address) {
    return find_block_near(context_.kernel, tables_, bound_, address);
  };
  findings_.add(*update.event, {process_, context_.settings.plan.functions, context_.started, stack_at, block_near});
}

void ProcessRecord::inherit_findings(ProcessRecord& former) {
  const ProcessId id = process_.id;
  // It stands in until this program's own first update.
  process_ = {.id = id, .pid = former.process_.pid, .comm = former.process_.comm};

  findings_ = std::exchange(former.findings_, {});
  findings_.pass_to(id, former.process_.comm);
}

void ProcessRecord::end(Duration when, bool keeps_rows) {
  life_ = Ending{when, keeps_rows};
  slot_.reset();
  for (const TableId id : tables_) context_.registry.table(id).closed_at = when;
}

std::vector<Stack> ProcessRecord::rows_of(ProbedTable& table, const Tallies& tallies) {
  std::vector<Stack> rows = take_rows(table, tallies, namer_, process_.steps);
  const View view = table.slot->view;
  const bool inexact =
      inexact_.contains(view) || (view == View::kKernel && context_.kernel.has_sampled_kernel_blocks());
  if (table.slot->outlives_process && !slot_) keep_what_went_with_it(rows, table, context_.kernel);
  if (view == View::kShared || view == View::kCache) fold_files(rows, number_of(process_.id));
  if (view == View::kMappings) mapping_watch_.describe(rows);
  for (Stack& row : rows) row.estimated |= inexact;
  if (has_only_births(table)) keep_live_objects(rows, live_objects_.get());
  return rows;
}

void ProcessRecord::add_peak(TableId id, std::vector<Stack>& rows) {
  const ProbedTable& table = context_.registry.table(id);
  const auto peak = context_.kernel.peak_of(id);
  if (!peak || peak->peak_bytes <= 0 || inexact_.contains(table.slot->view) || has_only_births(table)) return;
  peaks_.push_back(
      {table.slot->view, Duration(peak->peak_ns) - context_.started, static_cast<std::uint64_t>(peak->peak_bytes)});
  for (Stack& row : rows) {
    for (const SiteId site : table.sites.at(static_cast<std::uint64_t>(row.id)).ids) {
      const lb_amount held = context_.kernel.held_at_peak(site, *peak);
      row.at_peak = {row.at_peak.bytes + held.bytes, row.at_peak.count + held.count};
    }
  }
}

std::vector<Table> ProcessRecord::take_tables(const Tallies& tallies) {
  std::vector<Table> tables;
  peaks_.clear();
  for (const TableId id : tables_) {
    ProbedTable& table = context_.registry.table(id);
    if (!table.slot || (has_only_births(table) && context_.settings.plan.labels_objects)) continue;
    std::vector<Stack> rows = rows_of(table, tallies);
    add_peak(id, rows);
    if (!rows.empty()) tables.push_back({table.slot->view, process_.id, std::move(rows)});
  }
  return tables;
}

bool ProcessRecord::outlives_process(TableId id) const {
  const ViewSlot* slot = context_.registry.table(id).slot;
  return slot && slot->outlives_process;
}

bool ProcessRecord::leaves_something() const {
  return std::holds_alternative<Ending>(life_) && std::ranges::any_of(tables_, [&](TableId id) {
           return outlives_process(id) && !is_empty(context_.registry.table(id));
         });
}

std::uint64_t ProcessRecord::check_watchlist(const WatchedByTable& watched, Duration elapsed) {
  if (!slot_) return 0;
  watchlist_checked_at_ = elapsed;
  const auto samples_of = [&](TableId table) {
    const auto found = watched.find(table);
    return found == watched.end() ? std::span<const Watched>() : found->second;
  };
  if (const auto table = table_for(View::kMappings))
    mapping_watch_.check(process_, samples_of(*table), context_.registry, context_.kernel);
  const auto resident = table_for(View::kResident);
  return resident ? swap_watch_.check(process_, samples_of(*resident), context_.kernel) : 0;
}

void ProcessRecord::sweep(const Tallies& tallies) {
  if (!awaits_sweep()) return;
  namer_.learn_names();
  windows_.sweep(context_.registry, [&](ProbedTable& table) { return rows_of(table, tallies); });
  for (const TableId id : std::exchange(closed_heaps_, {})) {
    ProbedTable& table = context_.registry.table(id);
    if (births_.size() < kMostWaitingWindows)
      births_.push_back(births_of_closed(table, table.window.value_or(WindowFigures()), namer_));
  }
  const auto* ending = std::get_if<Ending>(&life_);
  if (ending == nullptr) return;
  if (process_.exit && leaves_something()) await_closed_files(process_.pid, ending->when);
  if (ending->keeps_rows) {
    life_ = Ended{ending->when, take_tables(tallies)};
  } else {
    life_ = Discarded{};
  }
  for (const TableId id : tables_) {
    if (outlives_process(id)) context_.leftovers.adopt(id, process_.cgroup_lines, namer_);
  }
  tables_.clear();
  namer_.add_warnings(last_name_warnings_);
  namer_ = {};
  bound_.clear();
  *handles_ = {};
}

std::optional<SiteId> ProcessRecord::site_of_death() const {
  return slot_ ? context_.kernel.site_of_death(*slot_) : std::nullopt;
}

void ProcessRecord::reclaim_code(const ReclaimClock& clock) {
  CodeObjects& code = namer_.code();
  // A closed window's stacks are named when it is swept.
  if (!code.is_crowded() || awaits_sweep()) return;
  for (const TableId id : tables_) {
    for (const auto& [hash, site] : context_.registry.table(id).sites) code.keep_for(site.words);
  }
  code.reclaim(clock, [this](std::uint64_t id) { context_.kernel.forget_code(process_.id, id); });
}

void ProcessRecord::measure_running() {
  // Steps must be as fresh as the bytes that are divided by them.
  process_.steps = std::max(process_.steps, context_.kernel.steps(*slot_));
  for (const TableId id : tables_) {
    const Mappings* mappings = context_.registry.table(id).ledger->mappings();
    if (mappings == nullptr) continue;
    std::vector<AddressRange> ranges;
    for (const auto& [start, range] : mappings->ranges()) ranges.push_back({start, range.end});
    if (const auto bytes = estimate_resident_bytes(LiveProcess(process_.pid), ranges))
      process_.mapped_resident_bytes = *bytes;
  }
}

void ProcessRecord::report(SnapshotBuilder& builder, const Tallies& tallies) {
  const auto* ending = std::get_if<Ending>(&life_);
  if (std::holds_alternative<Discarded>(life_) || (ending && !ending->keeps_rows)) return;
  if (slot_) measure_running();
  end_was_shown_ = !std::holds_alternative<Running>(life_);

  Process process = process_;
  process.mappings = mapping_watch_.count();
  process.most_mappings = mapping_watch_.most();
  if (process.mappings != 0 && watchlist_checked_at_ != builder.elapsed())
    process.mappings_as_of = watchlist_checked_at_;
  if (auto doubt = bound_.doubt()) process.warnings.push_back(std::move(*doubt));
  if (findings_.dropped() != 0) {
    process.warnings.push_back(
        {std::to_string(findings_.dropped()) + " later findings are not listed", "mend the first ones"});
  }
  const TraceSettings& settings = context_.settings;
  if (process.exit && settings.hold) process.least_lost_bytes = settings.tells_every_loss ? 1 : kLeastLostAtExit;
  if (process.exit && settings.tells_every_loss && !process.forked && !has_reach_) {
    process.warnings.push_back({"it was not checked for unreachable blocks",
                                "that takes a held command that exits by itself, and memory for a census"});
  }
  if (sees_only_births_ && settings.plan.views.contains(View::kPython))
    process.warnings.push_back(describe_coverage(live_objects_.get()));
  namer_.learn_names();
  const auto* ended = std::get_if<Ended>(&life_);
  std::vector<Table> tables = ended ? ended->last_tables : take_tables(tallies);
  if (auto surplus = slot_ ? explain_surplus_pages(process, tables) : std::nullopt)
    process.warnings.push_back(std::move(*surplus));
  process.peaks = peaks_;
  namer_.add_warnings(process.warnings);
  process.warnings.insert(process.warnings.end(), last_name_warnings_.begin(), last_name_warnings_.end());
  builder.add(std::move(process));
  builder.note_sampling(coarsest_sample_bytes_);
  for (const Finding& finding : findings_.findings()) builder.add(finding);

  // Between windows nothing is known of the views that need allocator probes, so they get no empty table.
  const bool in_windows = process_.mode == Mode::kWindows;
  for (const View view : context_.settings.plan.views) {
    if (!in_windows || !view->pauses) builder.add(Table{view, process_.id});
  }
  for (Table& table : tables) builder.add(std::move(table));
  if (in_windows && windows_.last_swept()) builder.add(*windows_.last_swept());
}

bool ProcessRecord::can_be_forgotten(Duration now) const {
  const auto* ended = std::get_if<Ended>(&life_);
  const std::optional<Duration>& keep = context_.settings.keep_ended;
  return std::holds_alternative<Discarded>(life_) || (ended && end_was_shown_ && keep && now - ended->when > *keep);
}

}  // namespace livebytes
