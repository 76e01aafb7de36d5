#include "sources/bpf/count/watchlist.h"

#include <unistd.h>

#include "process/live_process.h"
#include "process/procfs.h"
#include "process/shared_files.h"
#include "sources/bpf/count/file_rows.h"

namespace livebytes {
namespace {

void count_as_freed(const Watched& sample, KernelCounters& kernel) {
  if (!kernel.stop_watching(sample)) return;
  kernel.add_totals(SiteId{sample.block.site},
                    {.freed_bytes = lb_scaled_bytes(&sample.block), .freed_count = lb_scaled_count(&sample.block)});
}

}  // namespace

Result<WatchedByTable> read_watchlist(SiteRegistry& registry, KernelCounters& kernel) {
  WatchedByTable watched;
  for (const Watched& sample : LB_TRY(kernel.watchlist())) {
    const TableId table = table_of(sample.key);
    if (registry.find(table)) {
      watched[table].push_back(sample);
    } else if (registry.has_gone(table)) {
      kernel.stop_watching(sample);
    }
  }
  return watched;
}

const Mapping* still_mapped(std::span<const Mapping> mappings, AddressRange range) {
  const auto first = std::ranges::lower_bound(mappings, range.start, {}, &Mapping::start);
  const auto last = std::ranges::lower_bound(mappings, range.end, {}, &Mapping::end);
  if (first == mappings.end() || last == mappings.end() || first->start != range.start) return nullptr;
  // A thread's stack may have merged with the anonymous memory above it, but begins with its guard.
  const bool is_stack = first->inode == 0 && !first->readable && last == first + 1;
  return last->end == range.end || is_stack ? &*first : nullptr;
}

const Mapping* find_sampled(std::span<const Mapping> mappings, AddressRange range, std::uint64_t spare,
                            const std::unordered_set<const Mapping*>& taken) {
  for (auto first = std::ranges::lower_bound(mappings, range.start, {}, &Mapping::start);
       first != mappings.end() && first->start - range.start <= spare; ++first) {
    const Mapping* found = still_mapped(mappings, {first->start, first->start + (range.end - range.start)});
    if (found && !taken.contains(found)) return found;
  }
  return nullptr;
}

void MappingWatch::check(const Process& process, std::span<const Watched> samples, SiteRegistry& registry,
                         KernelCounters& kernel) {
  const auto is_new = [&](const Watched& sample) { return Duration(sample.block.born_ns) > read_at_; };
  const auto status = read_status(process.pid);
  const std::uint64_t size = status ? status->address_space_bytes : 0;
  if (size != 0 && std::exchange(address_space_bytes_, size) == size && std::ranges::none_of(samples, is_new)) return;
  // A sample is taken just before its mapping is made.
  constexpr Duration kMapping = std::chrono::milliseconds(20);
  read_at_ = monotonic_now() - kMapping;
  const auto tid = size != 0 ? process.pid : find_live_thread(process.pid);
  const auto mappings = LiveProcess(tid.value_or(process.pid)).mappings();
  if (!mappings || mappings->empty()) return;
  count_ = mappings->size();
  most_ = read_most_mappings();
  rows_.clear();
  std::vector<Watched> newest_first(samples.begin(), samples.end());
  std::ranges::sort(newest_first, std::greater(), [](const Watched& sample) { return sample.block.born_ns; });
  std::unordered_set<const Mapping*> taken;
  const auto page = static_cast<std::uint64_t>(getpagesize());
  for (const Watched& sample : newest_first) {
    const std::uint64_t spare_pages = sample.key.address % page;
    const std::uint64_t start = sample.key.address - spare_pages;
    const Mapping* mapping = find_sampled(*mappings, {start, start + sample.block.size}, spare_pages * page, taken);
    taken.insert(mapping);
    if (!mapping && !is_new(sample)) count_as_freed(sample, kernel);
    const Site* site = mapping ? registry.find(SiteId{sample.block.site}) : nullptr;
    if (!site) continue;
    Seen& seen = rows_[StackId{site->hash}];
    seen.estimated |= sample.block.period != 0;
    if (mapping->inode == 0) continue;
    const std::string file = name_of_mapped_file(*mapping);
    seen.file = common_file_label(seen.file.value_or(file), file);
  }
}

void MappingWatch::describe(std::vector<Stack>& rows) const {
  for (Stack& row : rows) {
    const auto found = rows_.find(row.id);
    if (found == rows_.end()) continue;
    row.estimated = found->second.estimated;
    if (const auto& file = found->second.file) row.labels[kFileLabel] = *file;
  }
}

std::uint64_t SwapWatch::check(const Process& process, std::span<const Watched> samples, KernelCounters& kernel) {
  const Duration last_check = std::exchange(checked_at_, monotonic_now());
  const auto tid = samples.empty() ? std::nullopt : find_live_thread(process.pid);
  if (!tid) return 0;
  const LiveProcess image(*tid);
  std::uint64_t never_seen = 0;
  for (const Watched& sample : samples) {
    PageState page = PageState::kAbsent;
    if (!image.survey(sample.key.address, {&page, 1})) break;
    if (page == PageState::kSwapped || page == PageState::kOwn) continue;
    count_as_freed(sample, kernel);
    // Without swap, it was only a page that reclaim found waiting to be freed.
    never_seen += Duration(sample.block.born_ns) > last_check && process.swapped_bytes != 0;
  }
  return never_seen;
}

}  // namespace livebytes
