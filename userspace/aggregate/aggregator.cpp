#include "aggregate/aggregator.h"

#include <algorithm>

#include "aggregate/losses.h"
#include "kernel/maps.h"
#include "plan/view_slots.h"
#include "process/resident.h"

namespace livebytes {
namespace {

// Ages need a pass over every live block, which beyond this many would hold up the report.
constexpr std::uint64_t kMaxBlocksForAges = 2'000'000;
// Sweeps pause for this many times as long as they take.
constexpr int kSweepPause = 20;
constexpr Duration kLeastLastingAge = std::chrono::milliseconds(5);

std::uint64_t whole_blocks(std::uint64_t scaled_count) { return (scaled_count + LB_COUNT_ONE / 2) / LB_COUNT_ONE; }

}  // namespace

void Aggregator::apply_updates() {
  for (Update& update : updates_.take_all()) std::visit([this](auto& kind) { apply(kind); }, update);
}

void Aggregator::apply(ProcessChanged& update) {
  ProcessRecord& record = processes_[update.process.id];
  update.process.steps = std::max(update.process.steps, record.process.steps);
  record.process = std::move(update.process);
  record.slot = update.slot;
}

void Aggregator::apply(ModuleMapped& update) {
  processes_[update.process].namer.add_module(update.module, std::move(update.symbolizer),
                                              std::move(update.interpreter));
}

void Aggregator::apply(TableOpened& update) {
  Table& table = tables_[update.table.id];
  table = {
      .process = update.process, .view = update.view, .estimated = update.table.period != 0, .older = options_.older};
  // No hash of real frames is so small a number.
  table.sites[update.table.id].numbers = {update.table.unknown_site};
  processes_[update.process].tables.push_back(update.table.id);
}

void Aggregator::apply(SiteFound& update) {
  const auto table = tables_.find(update.table);
  if (table == tables_.end()) return kernel_.sites.release(update.site, update.hash);
  Site& site = table->second.sites[update.hash];
  site.numbers.push_back(update.site);
  site_by_number_.at(update.site) = &site;
  site.complete = update.complete;
  site.unlisted = false;
  if (!site.frames) site.addresses = std::move(update.frames);
}

void Aggregator::apply(const lb_mapping_event& update) {
  if (const auto table = tables_.find(update.table); table != tables_.end()) table->second.mappings.apply(update);
}

void Aggregator::apply(PerfMapFound& update) { processes_[update.process].namer.set_perf_map(std::move(update.file)); }

void Aggregator::apply(ViewInexact& update) {
  ProcessRecord& record = processes_[update.process];
  record.inexact.insert(update.view);
  record.coarsest_sample_bytes = std::max(record.coarsest_sample_bytes, update.sample_bytes);
}

void Aggregator::apply(CodeFound& update) {
  processes_[update.process].namer.add_code(update.id, std::move(update.code));
}

void Aggregator::apply(EventOf<lb_handle_event>& update) { processes_[update.process].handles.apply(*update.event); }

void Aggregator::apply(EventOf<lb_finding_event>& update) {
  ProcessRecord& record = processes_[update.process];
  const auto frames_of = [&](std::uint32_t number) {
    Site* site = number < site_by_number_.size() ? site_by_number_[number] : nullptr;
    if (site && !site->frames) name_site(*site, record.namer);
    return site ? *site->frames : Frames();
  };
  const auto block_near = [&](std::uint64_t address) { return find_block_near(kernel_, record.tables, address); };
  record.findings.add(*update.event, {record.process, functions_, started_, frames_of, block_near});
}

void Aggregator::apply(WindowClosed& update) {
  ProcessRecord& record = processes_[update.process];
  superseded_tables_.insert(superseded_tables_.end(), record.window_tables.begin(), record.window_tables.end());
  record.window_tables.clear();
  std::erase_if(record.tables, [&](std::uint32_t id) {
    Table& table = tables_[id];
    if (!table.view || !update.views.contains(*table.view)) return false;
    table.ended = update.end;
    table.older = std::max(table.older, std::min((update.end - update.start) / 2, kLeastLastingAge));
    record.window_tables.push_back(id);
    return true;
  });
  record.unswept_window = Window{update.process, update.start - started_, update.end - started_};
  unswept_.insert(update.process);
}

void Aggregator::apply(ProcessEnded& update) {
  ProcessRecord& record = processes_[update.process];
  record.ended = update.when;
  record.replaced = update.replaced;
  for (const std::uint32_t table : record.tables) tables_[table].ended = update.when;
  unswept_.insert(update.process);
}

lb_site_counters Aggregator::counters_of(const Table& table, std::uint32_t site) const {
  if (table.view == View::kMapped) return table.mappings.counters(site);
  lb_site_counters counters = kernel_.sites.read(site);
  if (table.view == View::kDevice || table.view == View::kPinned) {
    const lb_site_counters more = processes_.at(table.process).handles.counters(site);
    counters.allocated_bytes += more.allocated_bytes;
    counters.allocated_count += more.allocated_count;
    counters.freed_bytes += more.freed_bytes;
    counters.freed_count += more.freed_count;
  }
  return counters;
}

bool Aggregator::holds_blocks(const Table& table) const {
  if (table.view == View::kResident) return false;
  return std::any_of(table.sites.begin(), table.sites.end(), [&](const auto& entry) {
    return std::any_of(entry.second.numbers.begin(), entry.second.numbers.end(), [&](std::uint32_t number) {
      const lb_site_counters counters = counters_of(table, number);
      return counters.allocated_count != counters.freed_count;
    });
  });
}

std::vector<Aggregator::Tally> Aggregator::scan_blocks(BlockTable::Verdict for_ended) {
  std::vector<Tally> tallies(kernel_.sites.size());
  const Duration now = monotonic_now();
  const auto count = [&](const Table& table, const lb_block& block) {
    const Duration age = std::max(table.ended.value_or(now) - Duration(block.born_ns), Duration());
    Tally& tally = tallies.at(block.site);
    tally.age = std::max(tally.age, age);
    if (age < table.older) return;
    tally.bytes += lb_scaled_bytes(&block);
    tally.count += lb_scaled_count(&block);
  };
  kernel_.blocks.scan([&](const lb_block_key& key, const lb_block& block) {
    const auto table = tables_.find(key.table);
    if (table == tables_.end()) return BlockTable::Verdict::kKeep;
    count(table->second, block);
    return table->second.ended ? for_ended : BlockTable::Verdict::kKeep;
  });
  for (const auto& [id, table] : tables_) {
    for (const auto& [start, range] : table.mappings.ranges())
      count(table, {range.end - start, range.born_ns, range.site});
  }
  for (const auto& [id, record] : processes_) {
    for (const Handles::Memory& memory : record.handles.live()) count(tables_.at(record.tables.front()), memory.block);
  }
  return tallies;
}

Stack Aggregator::count_site(const Table& table, const Site& site, const std::vector<Tally>& tallies) const {
  // Pages have no age.
  const bool tallied = !tallies.empty() && table.view != View::kResident;
  const bool only_old = table.older != Duration() && tallied;
  Stack stack{.owner = table.process, .view = *table.view, .estimated = table.estimated, .complete = site.complete};
  Duration age{};
  for (const std::uint32_t number : site.numbers) {
    const lb_site_counters counters = counters_of(table, number);
    stack.allocated_bytes += counters.allocated_bytes;
    stack.allocated_count += counters.allocated_count;
    stack.live_bytes += only_old ? tallies[number].bytes : counters.allocated_bytes - counters.freed_bytes;
    stack.live_count += only_old ? tallies[number].count : counters.allocated_count - counters.freed_count;
    if (tallied) age = std::max(age, tallies[number].age);
  }
  stack.allocated_count = whole_blocks(stack.allocated_count);
  stack.live_count = whole_blocks(stack.live_count);
  if (tallied && stack.live_count != 0) stack.age = age;
  return stack;
}

void Aggregator::name_site(Site& site, FrameNamer& namer) {
  FrameNamer::Named named = namer.name(site.addresses, site.complete);
  site.frames = std::make_shared<Frames>(std::move(named.frames));
  site.device = std::move(named.device);
  site.copy_on_write = named.copy_on_write;
  if (!named.awaits_jit_names) site.addresses = std::vector<std::uint64_t>();
}

void Aggregator::add_stacks(ProcessRecord& record, const std::vector<std::uint32_t>& tables,
                            const std::vector<Tally>& tallies, std::vector<Stack>& stacks) {
  const bool new_names = record.namer.learn_jit_names();
  const std::uint64_t steps = record.process.steps - std::exchange(record.marked_steps, record.process.steps);
  for (const std::uint32_t id : tables) {
    Table& table = tables_[id];
    if (!table.view) continue;
    for (auto& [hash, site] : table.sites) {
      Stack stack = count_site(table, site, tallies);
      if (stack.allocated_count == 0) continue;
      if (!site.frames || (new_names && !site.addresses.empty())) name_site(site, record.namer);
      if (steps != 0) {
        const auto growth =
            static_cast<std::int64_t>(stack.live_bytes - std::exchange(site.marked_bytes, stack.live_bytes));
        site.bytes_per_step = static_cast<double>(growth) / static_cast<double>(steps);
      }
      stack.id = StackId{hash};
      if (!site.device.empty()) stack.labels[kDeviceLabel] = site.device;
      if (site.copy_on_write) stack.labels[kCopyOnWriteLabel] = "true";
      stack.bytes_per_step = site.bytes_per_step;
      stack.estimated |= record.inexact.contains(stack.view);
      stack.frames = site.frames;
      stacks.push_back(std::move(stack));
    }
  }
}

void Aggregator::release_tables(const std::vector<std::uint32_t>& tables) {
  for (const std::uint32_t id : tables) {
    for (const auto& [hash, site] : tables_[id].sites) {
      for (const std::uint32_t number : site.numbers) {
        kernel_.sites.release(number, hash);
        site_by_number_[number] = nullptr;
      }
    }
    tables_.erase(id);
  }
}

// What is live at any one moment is mostly about to be freed; what has lasted half a window is less so.
// The window is measured from its oldest block, as the process may have been idle when it opened.
void Aggregator::keep_first_halves_of_windows() {
  std::vector<Tally> tallies;
  for (const ProcessId id : unswept_) {
    for (const std::uint32_t table_id : processes_[id].window_tables) {
      if (tallies.empty()) tallies = scan_blocks(BlockTable::Verdict::kKeep);
      Table& table = tables_[table_id];
      for (const auto& [hash, site] : table.sites) {
        for (const std::uint32_t number : site.numbers) table.older = std::max(table.older, tallies[number].age / 2);
      }
    }
  }
}

void Aggregator::retire(ProcessRecord& record, const std::vector<Tally>& tallies) {
  if (!record.window_tables.empty()) {
    record.window = record.unswept_window;
    add_stacks(record, record.window_tables, tallies, record.window->stacks);
    std::erase_if(record.window->stacks, [](const Stack& stack) { return stack.live_count == 0; });
    sort_by_size(record.window->stacks);
  }
  release_tables(std::exchange(record.window_tables, {}));
  if (!record.ended) return;
  if (!record.replaced) add_stacks(record, record.tables, tallies, record.last_stacks);
  release_tables(std::exchange(record.tables, {}));
  record.namer = {};
  record.handles = {};
}

void Aggregator::forget_ended() {
  const Duration now = monotonic_now();
  std::erase_if(processes_, [&](const auto& entry) {
    const ProcessRecord& record = entry.second;
    if (!record.ended || unswept_.contains(entry.first)) return false;
    return record.replaced || (options_.keep_ended && now - *record.ended > *options_.keep_ended);
  });
}

// In two steps, a sweep apart, as a probe may be about to add a block to a site that it has just looked up.
void Aggregator::reclaim_idle_sites(std::uint64_t table_id, Table& table) {
  const std::uint32_t stackless = table.sites.at(table_id).numbers.front();
  for (auto next = table.sites.begin(); next != table.sites.end();) {
    auto& [hash, site] = *next;
    const bool idle = std::all_of(site.numbers.begin(), site.numbers.end(), [&](std::uint32_t number) {
      const lb_site_counters counters = kernel_.sites.read(number);
      return !kernel_.sites.is_spare(number) && counters.allocated_count == counters.freed_count;
    });
    if (!idle || !std::exchange(site.unlisted, true)) {
      if (idle) kernel_.sites.unlist(hash);
      ++next;
      continue;
    }
    for (const std::uint32_t number : site.numbers) {
      kernel_.sites.add_totals(stackless, kernel_.sites.read(number));
      kernel_.sites.release(number, hash);
      site_by_number_[number] = nullptr;
    }
    next = table.sites.erase(next);
  }
}

// Importing a large Python package alone passes through a million stacks, nearly all of which soon hold nothing.
void Aggregator::reclaim_idle_sites() {
  std::size_t sites = 0;
  for (const auto& [id, table] : tables_) sites += table.sites.size();
  if (sites < kernel_.sites.capacity() / 4) return;
  for (auto& [id, table] : tables_) {
    // The other views' blocks are not all counted in the kernel, and their stacks are few.
    const bool counted_in_kernel = table.view == View::kHeap || table.view == View::kPython ||
                                   table.view == View::kPool || table.view == View::kResident;
    if (counted_in_kernel && !table.ended) reclaim_idle_sites(id, table);
  }
}

void Aggregator::sweep() {
  apply_updates();
  const Duration start = monotonic_now();
  if (!unswept_.empty() && start >= next_sweep_) {
    const bool blocks_left = std::any_of(tables_.begin(), tables_.end(), [&](const auto& entry) {
      return entry.second.ended && holds_blocks(entry.second);
    });
    if (blocks_left) keep_first_halves_of_windows();
    const std::vector<Tally> tallies = blocks_left ? scan_blocks(BlockTable::Verdict::kRemove) : std::vector<Tally>();
    next_sweep_ = start + (monotonic_now() - start) * kSweepPause;
    for (const ProcessId id : std::exchange(unswept_, {})) retire(processes_[id], tallies);
    release_tables(std::exchange(superseded_tables_, {}));
  }
  forget_ended();
  reclaim_idle_sites();
}

void Aggregator::measure_mappings(ProcessRecord& record) {
  for (const std::uint32_t id : record.tables) {
    const Table& table = tables_[id];
    if (table.view != View::kMapped || table.ended) continue;
    std::vector<AddressRange> ranges;
    for (const auto& [start, range] : table.mappings.ranges()) ranges.push_back({start, range.end});
    if (const auto bytes = estimate_resident_bytes(record.process.pid, ranges)) record.mapped_resident_bytes = bytes;
  }
}

void Aggregator::fill(Snapshot& snapshot) {
  apply_updates();
  // A window has its table only once it has been swept.
  if (std::any_of(unswept_.begin(), unswept_.end(),
                  [&](ProcessId id) { return !processes_[id].window_tables.empty(); })) {
    next_sweep_ = {};
    sweep();
  }
  const bool scan =
      options_.older != Duration() || (options_.measure_ages && kernel_.blocks.count() <= kMaxBlocksForAges);
  const std::vector<Tally> tallies = scan ? scan_blocks(BlockTable::Verdict::kKeep) : std::vector<Tally>();
  for (auto& [id, record] : processes_) {
    if (record.replaced) continue;
    // Steps must be as fresh as the bytes that are divided by them.
    if (!record.ended) {
      record.process.steps =
          std::max<std::uint64_t>(record.process.steps, load_shared(kernel_.processes[record.slot].steps));
    }
    snapshot.processes.push_back(record.process);
    snapshot.sample_bytes = std::max(snapshot.sample_bytes, record.coarsest_sample_bytes);
    for (const View view : snapshot.views) {
      if (record.process.mode == Mode::kContinuous || slot_of(view)->outlasts_windows)
        snapshot.processes.back().views.insert(view);
    }
    measure_mappings(record);
    snapshot.processes.back().mapped_resident_bytes = record.mapped_resident_bytes;
    const std::vector<Finding>& findings = record.findings.findings();
    snapshot.findings.insert(snapshot.findings.end(), findings.begin(), findings.end());
    if (const std::uint64_t dropped = record.findings.dropped(); dropped != 0) {
      snapshot.processes.back().warnings.push_back(
          {std::to_string(dropped) + " later findings are not listed", "mend the first ones"});
    }
    snapshot.stacks.insert(snapshot.stacks.end(), record.last_stacks.begin(), record.last_stacks.end());
    add_stacks(record, record.tables, tallies, snapshot.stacks);
    if (record.window && record.process.mode == Mode::kWindows) snapshot.windows.push_back(*record.window);
  }
  sort_by_size(snapshot.stacks);
  report_losses(*kernel_.programs, snapshot);
}

}  // namespace livebytes
