#include "analysis/grouping.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "model/names.h"

namespace livebytes {
namespace {

std::string group_title(const Snapshot& snapshot, const Stack& stack, GroupBy by, FrameNames& names) {
  const Process* process = snapshot.process_of(stack.owner);
  if (by == GroupBy::kProcess) return process ? title_of(*process) : snapshot.title(stack.owner);
  if (by == GroupBy::kRank) return process && process->rank ? fmt::format("rank {}", *process->rank) : "[no rank]";
  if (stack.frames->empty()) return std::string(kLostStackFrame);
  if (by == GroupBy::kStack) return names.site(*stack.frames);

  const FrameRef& frame = names.leading_frame(*stack.frames);
  if (by == GroupBy::kModule) {
    if (frame->module) return printable(frame->module->name);
    return frame->file.empty() ? "[no module]" : printable(base_name(frame->file));
  }
  const std::string& function = names.of(frame).text;
  return by == GroupBy::kLine && !frame->file.empty() ? function + " (" + source_place(*frame) + ")" : function;
}

using BytesByRank = std::map<int, std::uint64_t>;

std::uint64_t median_of_other_ranks(const BytesByRank& bytes, const std::set<int>& ranks, int rank) {
  std::vector<std::uint64_t> others;
  for (const int other : ranks) {
    if (other != rank) others.push_back(bytes.contains(other) ? bytes.at(other) : 0);
  }
  const auto middle = others.begin() + (std::ssize(others) - 1) / 2;
  std::nth_element(others.begin(), middle, others.end());
  return *middle;
}

}  // namespace

std::vector<Group> group_stacks(const Snapshot& snapshot, GroupBy by) {
  FrameNames names;
  std::map<std::tuple<View, std::string, Owner>, Group> found;
  for (const Stack& stack : snapshot.stacks) {
    const bool is_past = !snapshot.holds_now(stack);
    if (!holds_memory(stack) || (is_past && by != GroupBy::kProcess && by != GroupBy::kRank)) continue;
    const std::string title = group_title(snapshot, stack, by, names);
    // Processes on two machines can share a name and a pid.
    const Owner owner = by == GroupBy::kProcess || is_past ? stack.owner : Owner();
    Group& group = found.try_emplace({stack.view, title, owner}, Group{stack.view, title}).first->second;
    group.is_past = is_past;
    group.live_bytes += stack.live_bytes;
    group.live_count += stack.live_count;
    group.estimated |= stack.estimated;
    ++group.stacks;
  }
  std::vector<Group> groups;
  groups.reserve(found.size());
  for (auto& [key, group] : found) groups.push_back(std::move(group));
  std::stable_sort(groups.begin(), groups.end(), [](const Group& a, const Group& b) {
    return std::tie(a.view, a.is_past, b.live_bytes) < std::tie(b.view, b.is_past, a.live_bytes);
  });
  return groups;
}

std::vector<OddRank> find_odd_ranks(const Snapshot& snapshot) {
  constexpr std::uint64_t kLeastExcess = 1 << 20;
  std::set<int> ranks;
  for (const Process& process : snapshot.processes) {
    if (process.rank) ranks.insert(*process.rank);
  }
  if (ranks.size() < 2) return {};
  FrameNames names;
  std::map<View, BytesByRank> totals;
  std::map<View, std::map<std::string, BytesByRank>> lines;
  for (const Stack& stack : snapshot.stacks) {
    const Process* process = snapshot.process_of(stack.owner);
    if (!process || !process->rank) continue;
    totals[stack.view][*process->rank] += stack.live_bytes;
    lines[stack.view][group_title(snapshot, stack, GroupBy::kLine, names)][*process->rank] += stack.live_bytes;
  }
  std::vector<OddRank> found;
  for (const auto& [view, by_rank] : totals) {
    for (const auto& [rank, bytes] : by_rank) {
      OddRank odd{rank, view, bytes, median_of_other_ranks(by_rank, ranks, rank)};
      if (bytes < odd.usual_bytes + std::max(kLeastExcess, odd.usual_bytes / 10)) continue;
      for (const auto& [line, line_bytes] : lines[view]) {
        const auto own = line_bytes.find(rank);
        if (own == line_bytes.end() || own->second <= odd.line_excess) continue;
        const std::uint64_t excess =
            own->second - std::min(own->second, median_of_other_ranks(line_bytes, ranks, rank));
        if (excess > odd.line_excess) std::tie(odd.line, odd.line_excess) = std::tie(line, excess);
      }
      found.push_back(std::move(odd));
    }
  }
  return found;
}

}  // namespace livebytes
