#include "sources/bpf/kernel/loaded_counters.h"

#include <bpf/bpf.h>

namespace livebytes {

Status LoadedCounters::scan_last_blocks(const LastBlockVisitor& visit) {
  if (!kernel_.programs->settings().check) return {};
  return for_each_entry(kernel_.programs->map("last_blocks"), "the blocks that --check remembers", visit);
}

Status LoadedCounters::scan_kernel_blocks(const std::function<void(std::uint64_t, const lb_kernel_block&)>& visit) {
  if ((kernel_.programs->settings().views >> LB_SLOT_KERNEL & 1) == 0) return {};
  return for_each_entry<std::uint64_t, lb_kernel_block>(kernel_.programs->map("kernel_blocks"), "the kernel's blocks",
                                                        visit);
}

lb_amount LoadedCounters::freed_at_exit(TableId table, SiteId site) const {
  const std::uint64_t key = std::uint64_t{static_cast<std::uint32_t>(table)} << 32 | index_of(site);
  lb_amount amount{};
  return look_up(kernel_.programs->map("freed_at_exit"), &key, &amount) ? amount : lb_amount();
}

Result<std::vector<Watched>> LoadedCounters::watchlist() {
  std::vector<Watched> samples;
  const auto keep = [&](const lb_block_key& key, const lb_block& block) { samples.push_back({key, block}); };
  LB_TRY((for_each_entry<lb_block_key, lb_block>(kernel_.programs->map("watchlist"), "the sampled mappings", keep)));
  return samples;
}

bool LoadedCounters::stop_watching(const Watched& sample) {
  const int map = kernel_.programs->map("watchlist");
  lb_block now{};
  return look_up(map, &sample.key, &now) && now.born_ns == sample.block.born_ns &&
         bpf_map_delete_elem(map, &sample.key) == 0;
}

}  // namespace livebytes
