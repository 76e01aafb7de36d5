#include "sources/bpf/count/leftovers.h"

#include <thread>

#include "abi/hash.h"
#include "process/procfs.h"
#include "sources/bpf/count/file_rows.h"
#include "sources/bpf/count/rows.h"

namespace livebytes {
namespace {

std::uint64_t with_text(std::uint64_t hash, std::string_view text) {
  return mix(hash, std::hash<std::string_view>()(text));
}

bool is_empty(const ProbedTable& table, const Site& site) {
  return std::ranges::all_of(site.ids, [&](SiteId id) { return holds_nothing(table.ledger->counters(id)); });
}

}  // namespace

bool is_empty(const ProbedTable& table) {
  return std::ranges::all_of(table.sites, [&](const auto& entry) { return is_empty(table, entry.second); });
}

void await_closed_files(int pid, Duration ended_at) {
  constexpr Duration kLongestExit = std::chrono::seconds(5);
  while (monotonic_now() < ended_at + kLongestExit) {
    const auto status = read_status(pid);
    if (!status || (status->ended && status->threads <= 1)) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void keep_what_went_with_it(std::vector<Stack>& rows, const ProbedTable& table, const KernelCounters& kernel) {
  for (Stack& row : rows) {
    const Site& site = table.sites.at(static_cast<std::uint64_t>(row.id));
    lb_amount sum{};
    for (const SiteId id : site.ids) {
      const lb_amount freed = kernel.freed_at_exit(site.table, id);
      sum = {sum.bytes + freed.bytes, sum.count + freed.count};
    }
    row.live_bytes = sum.bytes;
    row.live_count = sum.count / LB_COUNT_ONE;
    row.age.reset();
    row.blocks = nullptr;
  }
}

std::shared_ptr<const Frames> Leftovers::intern(const std::shared_ptr<const Frames>& frames) {
  std::uint64_t hash = 0;
  for (const FrameRef& frame : *frames) {
    hash = with_text(with_text(mix(mix(hash, frame->address), frame->line), frame->function), frame->file);
    if (frame->module) hash = with_text(hash, frame->module->path);
  }
  std::weak_ptr<const Frames>& known = stacks_[hash];
  if (known.expired()) known = frames;
  return known.lock();
}

void Leftovers::drop_empty_sites(ProbedTable& table, Heir* heir) {
  std::erase_if(table.sites, [&](const auto& entry) {
    const Site& site = entry.second;
    if (!is_empty(table, site)) return false;
    for (const SiteId id : heir && !site.inside_allocator ? site.ids : std::vector<SiteId>()) {
      const lb_site_counters counters = table.ledger->counters(id);
      add_row({.allocated_bytes = counters.allocated_bytes, .allocated_count = counters.allocated_count / LB_COUNT_ONE},
              heir->freed[table.slot->view]);
    }
    registry_.release(site);
    return true;
  });
}

void Leftovers::adopt(TableId id, const std::string& cgroup_lines, FrameNamer& namer) {
  ProbedTable& table = registry_.table(id);
  drop_empty_sites(table, nullptr);
  if (table.sites.empty()) return;
  table.closed_at.reset();
  table.is_left_behind = true;
  for (auto& [hash, site] : table.sites) {
    frames_of(site, namer);
    site.frames = intern(site.frames);
    site.words = std::vector<std::uint64_t>();
    if (site.detail) site.detail->stack = nullptr;
  }
  heirs_[cgroup_lines].tables.push_back(id);
}

std::vector<Table> Leftovers::take_tables(const std::string& cgroup_lines, Heir& heir, const Tallies& tallies) {
  const std::uint64_t salt = with_text(0, cgroup_lines);
  std::map<View, std::unordered_map<StackId, Stack>> sums;
  FrameNamer no_modules;
  for (const TableId id : heir.tables) {
    ProbedTable& table = registry_.table(id);
    for (Stack& row : take_rows(table, tallies, no_modules, table.steps_at_last_rows)) {
      const std::uint64_t stack = mix(reinterpret_cast<std::uint64_t>(row.frames.get()), salt);
      row.id = StackId{with_text(with_text(stack, label_text(row.labels)), row.view->name)};
      row.estimated |= row.view == View::kKernel && kernel_.has_sampled_kernel_blocks();
      row.bytes_per_step.reset();
      if (const auto [sum, is_new] = sums[row.view].try_emplace(row.id, row); !is_new) add_row(row, sum->second);
    }
  }
  std::vector<Table> tables;
  for (auto& [view, rows] : sums) {
    Table& table = tables.emplace_back(Table{view});
    for (auto& [id, row] : rows) table.rows.push_back(std::move(row));
    fold_files(table.rows, salt);
    Stack& freed = table.rows.emplace_back(heir.freed[view]);
    freed.id = StackId{with_text(salt, view->name)};
    freed.frames = std::make_shared<Frames>();
  }
  return tables;
}

void Leftovers::report(SnapshotBuilder& builder, const Tallies& tallies) {
  for (auto& entry : heirs_) {
    Heir& heir = entry.second;
    std::erase_if(heir.tables, [&](TableId id) {
      ProbedTable& table = registry_.table(id);
      drop_empty_sites(table, &heir);
      return table.sites.empty() && registry_.tables().erase(id) != 0;
    });
    std::vector<Table> tables = take_tables(entry.first, heir, tallies);
    if (!tables.empty()) builder.add(Leavings{entry.first, std::move(tables)});
  }
  std::erase_if(heirs_, [](const auto& entry) { return entry.second.tables.empty(); });
  std::erase_if(stacks_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace livebytes
