#include "sources/bpf/count/table_births.h"

#include "abi/bound.h"
#include "abi/pools.h"
#include "sources/bpf/count/rows.h"

namespace livebytes {
namespace {

// Null for the site of lost stacks.
MakerRef maker_of(Site& site, FrameNamer& namer) {
  if (frames_of(site, namer).empty()) return nullptr;
  if (!site.maker || site.maker->frames != site.frames) site.maker = make_maker(site.frames, site.complete);
  return site.maker;
}

Birth birth_of(std::uint64_t address, const lb_block& block, MakerRef maker, bool is_object) {
  return {.address = address,
          .size = block.size,
          .time = Duration(block.born_ns),
          .weight = static_cast<double>(lb_scaled_count(&block)) / LB_COUNT_ONE,
          .maker = std::move(maker),
          .type_tag = static_cast<std::uint8_t>(is_object ? block.born_ns & LB_TYPE_TAG_MASK : 0)};
}

bool has_objects(const ProbedTable& table) { return table.slot->view == View::kPython; }

}  // namespace

WindowBirths births_of_closed(ProbedTable& table, WindowFigures figures, FrameNamer& namer) {
  struct Source {
    MakerRef maker;
    bool frees = false;
  };
  std::unordered_map<SiteId, Source> sources;
  for (auto& [hash, site] : table.sites) {
    for (const SiteId id : site.ids) {
      const lb_site_counters counters = table.ledger->counters(id);
      figures.net_blocks += static_cast<std::int64_t>(counters.allocated_count - counters.freed_count) / LB_COUNT_ONE;
      // A buffer that doubles frees half of all that it takes.
      if (!holds_nothing(counters))
        sources[id] = {maker_of(site, namer), counters.freed_bytes > counters.allocated_bytes / 4 * 3};
    }
  }
  WindowBirths window{figures};
  for (const auto& [address, block] : table.survivors) {
    const Source& source = sources[SiteId{block.site}];
    if (!source.maker) continue;
    Birth& birth = window.births.emplace_back(birth_of(address, block, source.maker, has_objects(table)));
    birth.weight *= static_cast<double>(table.survivor_count) / static_cast<double>(table.survivors.size());
    birth.maker_frees = source.frees;
    const auto taken = table.fingerprints.find(address);
    if (taken != table.fingerprints.end() && taken->second.born_ns == block.born_ns)
      birth.fingerprint = taken->second.fingerprint;
    // Without one, the window ended before it was seen to outlast its statement.
    if (has_objects(table) && !birth.fingerprint) window.births.pop_back();
  }
  return window;
}

BirthLister births_of_open(TableId id, ProbedTable& table, KernelCounters& kernel, FrameNamer& namer) {
  // A site keeps its number for as long as it has a block, so these hold for all that have been made by now.
  const Duration now = monotonic_now();
  auto makers = std::make_shared<std::unordered_map<SiteId, std::pair<MakerRef, StackId>>>();
  for (auto& [hash, site] : table.sites) {
    for (const SiteId site_id : site.ids) {
      if (MakerRef maker = holds_nothing(table.ledger->counters(site_id)) ? nullptr : maker_of(site, namer))
        makers->emplace(site_id, std::pair(std::move(maker), StackId{hash}));
    }
  }
  if (makers->empty()) return {};
  return [id, now, makers, &kernel, is_object = has_objects(table)](const std::function<void(const Birth&)>& visit) {
    return kernel.scan_blocks([&](const lb_block_key& key, const lb_block& block) {
      if (table_of(key) != id || lb_is_bound(&block) || Duration(block.born_ns) >= now) return BlockFate::kKeep;
      if (const auto maker = makers->find(SiteId{block.site}); maker != makers->end()) {
        Birth birth = birth_of(key.address, block, maker->second.first, is_object);
        birth.stack = maker->second.second;
        visit(birth);
      }
      return BlockFate::kKeep;
    });
  };
}

}  // namespace livebytes
