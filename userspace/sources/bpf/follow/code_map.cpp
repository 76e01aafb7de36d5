#include "sources/bpf/follow/code_map.h"

#include <algorithm>

namespace livebytes {
namespace {

bool is_same(const CodeMapping& a, const CodeMapping& b) {
  const auto key = [](const CodeMapping& code) {
    return std::tie(code.mapping.start, code.mapping.end, code.mapping.offset, code.mapping.inode, code.copied);
  };
  return key(a) == key(b);
}

bool covers(const Mapping& mapping, std::uint64_t address) { return address >= mapping.start && address < mapping.end; }

}  // namespace

CodeMap::~CodeMap() {
  for (const auto& [start, range] : ranges_) remove(range);
}

Result<CodeMap::Changes> CodeMap::refresh(const ProcessImage& process, ProbedBinaries& binaries) {
  const std::uint32_t mapped = load_shared(slot_.state().code_mapped);
  const std::vector<Mapping> mappings = LB_TRY(process.mappings());
  if (mappings.empty()) return Error::from_errno(ESRCH, "read its mappings");
  std::vector<CodeMapping> found = find_code_mappings(process, mappings);

  std::map<std::uint64_t, Range> kept;
  for (const CodeMapping& code : found) {
    const auto known = ranges_.find(code.mapping.start);
    if (known != ranges_.end() && is_same(known->second.code, code)) kept.insert(ranges_.extract(known));
  }
  for (const auto& [start, range] : std::exchange(ranges_, std::move(kept))) remove(range);

  Changes changes;
  for (CodeMapping& code : found) {
    if (ranges_.contains(code.mapping.start)) continue;
    Range& range = ranges_[code.mapping.start];
    range.code = std::move(code);
    const Status added = add(range, process, binaries);
    if (range.probed)
      changes.added.push_back({range.probed, range.bias, range.code.mapping.start, range.code.mapping.end});
    if (!added && !range.code.mapping.path.starts_with("/memfd:")) {
      changes.unusable_files.push_back(warning_from("cannot use " + range.code.mapping.path, added.error()));
    }
  }
  slot_.note_code_seen(mapped);
  return changes;
}

Status CodeMap::add(Range& range, const ProcessImage& process, ProbedBinaries& binaries) {
  const Mapping& mapping = range.code.mapping;
  auto probed = LB_TRY(binaries.load(process, range.code));
  const auto bias = probed->binary().file.bias_of(mapping.start, mapping.end, mapping.offset);
  // Old linkers and loaders make data executable too.
  if (!bias) return {};
  range.bias = *bias;
  range.probed = probed;
  for (const PlannedProbe& planned : probed->plan.probes) {
    const std::uint64_t address = planned.address + *bias;
    if (covers(mapping, address) && (describes_births_ || planned.point.probe.operation != LB_OP_BIRTH))
      LB_TRY(kernel_.uprobes.describe(slot_.index(), address, planned.point));
  }
  const StoredUnwindTable& table = *probed->unwind_table;
  return kernel_.code.add_range(slot_.index(), mapping.start, mapping.end,
                                {*bias, table.start, table.first_page, table.page_count, probed->module});
}

Status CodeMap::describe_births(bool is_wanted) {
  if (describes_births_ == is_wanted) return {};
  for (const auto& [start, range] : ranges_) {
    for (const PlannedProbe& planned :
         range.probed ? std::span(range.probed->plan.probes) : std::span<const PlannedProbe>()) {
      const std::uint64_t address = planned.address + range.bias;
      if (planned.point.probe.operation != LB_OP_BIRTH || !covers(range.code.mapping, address)) continue;
      if (is_wanted) LB_TRY(kernel_.uprobes.describe(slot_.index(), address, planned.point));
      if (!is_wanted) kernel_.uprobes.forget(slot_.index(), address);
    }
  }
  describes_births_ = is_wanted;
  return {};
}

void CodeMap::remove(const Range& range) {
  if (!range.probed) return;
  kernel_.code.remove_range(slot_.index(), range.code.mapping.start, range.code.mapping.end);
  for (const PlannedProbe& planned : range.probed->plan.probes) {
    if (covers(range.code.mapping, planned.address + range.bias))
      kernel_.uprobes.forget(slot_.index(), planned.address + range.bias);
  }
}

std::uint64_t CodeMap::place(std::uint64_t frame) const {
  if (frame > LB_ADDRESS_MASK) return frame;
  const auto after = ranges_.upper_bound(frame);
  if (after == ranges_.begin()) return frame;
  const Range& range = std::prev(after)->second;
  if (!range.probed || !covers(range.code.mapping, frame)) return frame;
  return std::uint64_t{range.probed->module} << LB_MODULE_SHIFT | ((frame - range.bias) & LB_ADDRESS_MASK);
}

}  // namespace livebytes
