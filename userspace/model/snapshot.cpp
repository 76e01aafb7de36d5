#include "model/snapshot.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>

namespace livebytes {
namespace {

// Null if the owner is of the other kind.
template <typename Item>
const Item* find_owner(const std::vector<Item>& items, const Owner& owner) {
  const auto* id = std::get_if<decltype(Item::id)>(&owner);
  if (id == nullptr) return nullptr;
  const auto found = std::ranges::lower_bound(items, *id, {}, &Item::id);
  if (found == items.end() || found->id != *id) throw std::logic_error("a snapshot names an owner that it lacks");
  return &*found;
}

}  // namespace

const Process* Snapshot::process_of(const Owner& owner) const { return find_owner(processes, owner); }
const Cgroup* Snapshot::cgroup_of(const Owner& owner) const { return find_owner(cgroups, owner); }

const Cgroup* Snapshot::find_cgroup(std::optional<CgroupId> id) const {
  if (!id) return nullptr;
  const auto found = std::ranges::lower_bound(cgroups, *id, {}, &Cgroup::id);
  return found == cgroups.end() || found->id != *id ? nullptr : &*found;
}

bool Snapshot::has(const Owner& owner) const {
  const auto* id = std::get_if<ProcessId>(&owner);
  return id ? std::ranges::binary_search(processes, *id, {}, &Process::id)
            : find_cgroup(std::get<CgroupId>(owner)) != nullptr;
}

std::string Snapshot::title(const Owner& owner) const {
  const Process* found = process_of(owner);
  return found ? full_title_of(*found) : title_of(*cgroup_of(owner));
}

std::optional<Reach> reach_of(const Stack& stack) {
  if (stack.reach.unreachable_count != 0) return Reach::kUnreachable;
  if (stack.reach.reachable_bytes != 0) return Reach::kReachable;
  return value_named(kReaches, label_value(stack.labels, kReachLabel));
}

bool Snapshot::misses_kernel_frees() const {
  return std::ranges::any_of(warnings,
                             [](const Warning& warning) { return warning.message.starts_with(kKernelFreesMissed); });
}

bool Snapshot::is_census_only() const {
  // inspect lists shared memory and Go's heap too. Unlike a trace, it gives its censuses no time.
  const bool is_inspection =
      std::ranges::none_of(processes, [](const Process& process) { return process.census_at.has_value(); });
  return std::ranges::any_of(views, [](View view) { return view->from_census; }) &&
         std::ranges::all_of(views, [&](View view) {
           return view->from_census || ((view == View::kShared || view == View::kGo) && is_inspection);
         });
}

void sort_by_size(std::vector<Stack>& stacks) {
  std::sort(stacks.begin(), stacks.end(), [](const Stack& a, const Stack& b) {
    return std::tie(b.live_bytes, b.live_count, a.id) < std::tie(a.live_bytes, a.live_count, b.id);
  });
}

}  // namespace livebytes
