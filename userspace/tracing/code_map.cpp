#include "tracing/code_map.h"

#include <algorithm>
#include <random>

#include "kernel/maps.h"

namespace livebytes {
namespace {

bool is_same(const Mapping& a, const Mapping& b) {
  return std::tie(a.start, a.end, a.offset, a.inode) == std::tie(b.start, b.end, b.offset, b.inode);
}

bool covers(const Mapping& mapping, std::uint64_t address) { return address >= mapping.start && address < mapping.end; }

std::uint64_t random_salt() {
  static std::mt19937_64 generator(std::random_device{}());
  return generator();
}

}  // namespace

CodeMap::~CodeMap() {
  for (const auto& [start, range] : ranges_) remove(range);
}

Result<CodeMap::Changes> CodeMap::refresh(int tid, BinaryCache& binaries) {
  lb_process& shared = kernel_.processes[slot_];
  const std::uint32_t mapped = load_shared(shared.code_mapped);
  std::vector<Mapping> mappings = LB_TRY(read_maps(tid));
  if (mappings.empty()) return Error::from_errno(ESRCH, "read its mappings");
  std::erase_if(mappings, [](const Mapping& mapping) { return !is_file_code(mapping); });

  std::map<std::uint64_t, Range> kept;
  for (const Mapping& mapping : mappings) {
    const auto known = ranges_.find(mapping.start);
    if (known != ranges_.end() && is_same(known->second.mapping, mapping)) kept.insert(ranges_.extract(known));
  }
  for (const auto& [start, range] : std::exchange(ranges_, std::move(kept))) remove(range);

  Changes changes;
  for (Mapping& mapping : mappings) {
    if (ranges_.contains(mapping.start)) continue;
    Range& range = ranges_[mapping.start];
    range.mapping = std::move(mapping);
    const Status added = add(range, tid, binaries);
    if (range.loaded) changes.added.push_back({range.loaded, range.bias, range.mapping.start, range.mapping.end});
    if (!added && !range.mapping.path.starts_with("/memfd:")) {
      changes.warnings.push_back(
          {"cannot use " + range.mapping.path + ": " + added.error().message(), added.error().hint()});
    }
  }
  store_shared<__u64>(shared.code_salt, random_salt());
  store_shared(shared.code_seen, mapped);
  return changes;
}

Status CodeMap::add(Range& range, int tid, BinaryCache& binaries) {
  const Mapping& mapping = range.mapping;
  auto loaded = LB_TRY(binaries.load(tid, mapping));
  const auto bias = loaded->binary->file.bias_of(mapping.start, mapping.end, mapping.offset);
  // Old linkers and loaders make data executable too.
  if (!bias) return {};
  range.bias = *bias;
  range.loaded = loaded;
  for (const PlannedProbe& planned : loaded->plan.probes) {
    const std::uint64_t address = planned.address + *bias;
    if (covers(mapping, address)) LB_TRY(kernel_.uprobes.describe(slot_, address, planned.probe));
  }
  const StoredTable& table = *loaded->table;
  return kernel_.code.add_range(slot_, mapping.start, mapping.end,
                                {*bias, table.start, table.first_page, table.page_count, loaded->module});
}

void CodeMap::remove(const Range& range) {
  if (!range.loaded) return;
  kernel_.code.remove_range(slot_, range.mapping.start, range.mapping.end);
  for (const PlannedProbe& planned : range.loaded->plan.probes) {
    if (covers(range.mapping, planned.address + range.bias))
      kernel_.uprobes.forget(slot_, planned.address + range.bias);
  }
}

std::uint64_t CodeMap::place(std::uint64_t frame) const {
  if (frame > LB_ADDRESS_MASK) return frame;
  const auto after = ranges_.upper_bound(frame);
  if (after == ranges_.begin()) return frame;
  const Range& range = std::prev(after)->second;
  if (!range.loaded || !covers(range.mapping, frame)) return frame;
  return std::uint64_t{range.loaded->module} << LB_MODULE_SHIFT | ((frame - range.bias) & LB_ADDRESS_MASK);
}

}  // namespace livebytes
