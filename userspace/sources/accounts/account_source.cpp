#include "sources/accounts/account_source.h"

#include "process/live_process.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

// No verdict needs it of a smaller process.
constexpr std::uint64_t kLeastForStaticBytes = 16 << 20;

// The data of its files, the zeroed data that follows each, and its first stack.
std::optional<std::uint64_t> read_static_bytes(int tid) {
  const auto mappings = LiveProcess(tid).mappings();
  if (!mappings) return std::nullopt;
  std::uint64_t bytes = 0;
  const Mapping* before = nullptr;
  for (const Mapping& mapping : *mappings) {
    const bool follows_data =
        before && before->inode != 0 && before->writable && before->end == mapping.start && mapping.path.empty();
    if (mapping.writable && !mapping.shared && (mapping.inode != 0 || follows_data || mapping.path == "[stack]"))
      bytes += mapping.end - mapping.start;
    before = &mapping;
  }
  return bytes;
}

std::optional<Levels> lows_since(const LowWatcher::Watches& watches, const Owner& owner, Levels now) {
  const auto watch = watches.find(owner);
  if (watch == watches.end()) return std::nullopt;
  keep_lower(now, watch->second.lows);
  return now;
}

}  // namespace

std::optional<int> AccountSource::measure(Process& process, Remembered& remembered) {
  std::optional<int> tid;
  if (!process.exit && !process.frozen) {
    tid = process.pid;
    if (!measure_memory(*tid, process) && (tid = find_live_thread(process.pid)) && !measure_memory(*tid, process))
      tid.reset();
  }
  if (remembered.figures.measured_at > process.measured_at) copy_memory(remembered.figures, process);
  copy_memory(process, remembered.figures);
  if (tid && has_whole_tables(process) && process.anonymous_bytes >= kLeastForStaticBytes) {
    if (const auto bytes = read_static_bytes(*tid)) remembered.figures.static_bytes = bytes;
  }
  process.static_bytes = remembered.figures.static_bytes;
  return tid;
}

std::optional<CgroupId> AccountSource::add_cgroup(SnapshotBuilder& builder, const CgroupFolder& folder, Stage stage) {
  const bool is_in_use = stage != Stage::kEnded;
  if (const auto known = accounts_.find(folder.path); known != accounts_.end()) return known->second.id;
  const auto last = last_accounts_.find(folder.path);
  const bool should_read = (stage == Stage::kRunning || last == last_accounts_.end()) && !folder.folder.empty();
  std::optional<Cgroup> cgroup = should_read ? read_cgroup(folder) : std::nullopt;
  const bool was_read = cgroup.has_value();
  if (!was_read && last != last_accounts_.end()) cgroup = last->second;
  if (!cgroup) return std::nullopt;
  cgroup->holds_tracer = cgroup_cache_.finder().holds_tracer(folder.path);
  cgroup->ended = !is_in_use;
  cgroup->lows.reset();
  if (last != last_accounts_.end()) cgroup->lows = lows_since(last_watches_, last->second.id, levels_of(*cgroup));
  cgroup->id = builder.add(*cgroup);
  if (was_read && is_in_use) watches_[cgroup->id] = {folder, levels_of(*cgroup)};
  return (accounts_[folder.path] = *cgroup).id;
}

void AccountSource::add_leavings(SnapshotBuilder& builder, Leavings leavings) {
  // From a sidecar, a cgroup can be read only through a process that is in it. Then its path must do.
  const auto& found = cgroup_cache_.find(leavings.cgroup_lines, 0);
  const CgroupFolder folder = found ? found->own : memory_line_of(leavings.cgroup_lines).value_or(CgroupFolder{"/"});
  std::optional<CgroupId> id = add_cgroup(builder, folder, Stage::kEnded);
  if (!id) id = builder.add(Cgroup{.path = folder.path, .ended = true});
  for (Table& table : leavings.tables) {
    table.owner = *id;
    builder.add(std::move(table));
  }
}

void AccountSource::collect(SnapshotBuilder& builder) {
  cgroup_cache_.clear();
  last_watches_ = watcher_.replace({});
  last_accounts_ = std::exchange(accounts_, {});
  std::erase_if(processes_, [&](const auto& entry) { return !builder.processes().contains(entry.first); });

  // Those that run come first. A cgroup that has only frozen or ended ones keeps its last figures, as they do.
  for (const Stage stage : {Stage::kRunning, Stage::kFrozen, Stage::kEnded}) {
    const bool runs = stage != Stage::kEnded;
    for (auto& [id, process] : builder.processes()) {
      if (stage != (process.exit ? Stage::kEnded : process.frozen ? Stage::kFrozen : Stage::kRunning)) continue;
      Remembered& remembered = processes_[id];
      const std::optional<int> tid = measure(process, remembered);
      process.lows = lows_since(last_watches_, id, levels_of(process));
      if (tid) watches_[id] = {*tid, levels_of(process)};

      if (!std::exchange(remembered.has_ended, !runs)) {
        const auto& found = cgroup_cache_.find(process.cgroup_lines, tid.value_or(process.pid));
        if (found) remembered.cgroups = found;
        if (found && runs) set_limit(found->limit, process);
      }
      if (remembered.cgroups) process.cgroup = add_cgroup(builder, remembered.cgroups->own, stage);
      if (!process.cgroup) process.unread_cgroup = memory_line_of(process.cgroup_lines).value_or(CgroupFolder()).path;
      if (remembered.cgroups && remembered.cgroups->limit)
        process.limiting_cgroup = add_cgroup(builder, remembered.cgroups->limit->folder, stage);
    }
  }
  for (Leavings& leavings : builder.take_leavings()) add_leavings(builder, std::move(leavings));
  watcher_.replace(std::exchange(watches_, {}));
}

}  // namespace livebytes
