#include "sources/bpf/count/rows.h"

namespace livebytes {
namespace {

std::uint64_t whole_blocks(std::uint64_t scaled_count) { return (scaled_count + LB_COUNT_ONE / 2) / LB_COUNT_ONE; }

Stack count_site(const ProbedTable& table, Site& site, const Tallies& tallies) {
  const bool tallied = tallies && table.ledger->has_blocks();
  const bool only_old = table.least_age != Duration() && tallied;
  Stack row{.id = StackId{site.hash}, .owner = table.process, .view = table.slot->view, .estimated = table.sampled};
  Duration age{};
  if (tallied) site.reach = {};
  for (const SiteId id : site.ids) {
    const lb_site_counters counters = table.ledger->counters(id);
    row.allocated_bytes += counters.allocated_bytes;
    row.allocated_count += counters.allocated_count;
    row.live_bytes += only_old ? tallies[id].bytes : counters.allocated_bytes - counters.freed_bytes;
    row.live_count += only_old ? tallies[id].count : counters.allocated_count - counters.freed_count;
    if (!tallied) continue;
    age = std::max(age, tallies[id].age);
    site.reach.reachable_bytes += tallies[id].reach.reachable_bytes;
    site.reach.unreachable_bytes += tallies[id].reach.unreachable_bytes;
    site.reach.unreachable_count += tallies[id].reach.unreachable_count;
  }
  row.reach = {std::min(site.reach.reachable_bytes, row.live_bytes), site.reach.unreachable_bytes,
               whole_blocks(site.reach.unreachable_count)};
  row.allocated_count = whole_blocks(row.allocated_count);
  row.live_count = whole_blocks(row.live_count);
  if (tallied && row.live_count != 0) row.age = age;
  if (tallied) row.blocks = tallies.largest_of(site.ids);
  return row;
}

}  // namespace

const Frames& frames_of(Site& site, FrameNamer& namer) {
  if (Site* lender = site.detail ? site.detail->stack : nullptr) {
    frames_of(*lender, namer);
    site.complete = lender->complete;
    return *(site.frames = lender->frames);
  }
  if (site.frames && (site.words.empty() || !site.may_be_renamed || site.names_version == namer.names_version()))
    return *site.frames;
  FrameNamer::Named named = namer.name(site.words, site.complete);
  if (site.detail)
    named.frames.insert(named.frames.begin(), site.detail->kernel_frames.begin(), site.detail->kernel_frames.end());
  site.frames = std::make_shared<Frames>(std::move(named.frames));
  site.labels = std::move(named.labels);
  site.names_version = namer.names_version();
  site.may_be_renamed = named.awaits_names;
  if (!named.can_change) site.words = std::vector<std::uint64_t>();
  return *site.frames;
}

std::vector<Stack> take_rows(ProbedTable& table, const Tallies& tallies, FrameNamer& namer, std::uint64_t steps) {
  const std::uint64_t new_steps = steps - std::exchange(table.steps_at_last_rows, steps);
  std::vector<Stack> rows;
  rows.reserve(table.sites.size());
  for (auto& [hash, site] : table.sites) {
    Stack row = count_site(table, site, tallies);
    if (row.allocated_count == 0 || site.inside_allocator) continue;
    if (new_steps != 0) {
      const auto growth =
          static_cast<std::int64_t>(row.live_bytes - std::exchange(site.bytes_at_last_step, row.live_bytes));
      site.bytes_per_step = static_cast<double>(growth) / static_cast<double>(new_steps);
    }
    const auto allocations = static_cast<std::uint32_t>(row.allocated_count);
    if (std::exchange(site.allocations_seen, allocations) != allocations && site.names_version != namer.names_version())
      site.may_be_renamed = true;
    frames_of(site, namer);
    row.frames = site.frames;
    row.complete = site.complete;
    row.labels = site.detail ? site.detail->labels : site.labels;
    row.bytes_per_step = site.bytes_per_step;
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace livebytes
