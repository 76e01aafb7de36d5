#include "analysis/code_lines.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "model/finding_topics.h"

namespace livebytes {
namespace {

struct LineSum {
  CodeLine line;
  std::vector<const ChangedStack*> stacks;
};

std::uint64_t weight_of(const ChangedStack& changed) {
  return changed.stack->live_bytes + magnitude_of(changed.change);
}

// The heaviest first.
std::vector<LineCaller> split_by(const std::vector<const ChangedStack*>& stacks, const auto& text_of) {
  std::map<std::string, LineCaller> found;
  for (const ChangedStack* changed : stacks) {
    const std::string text = text_of(*changed->stack->frames);
    LineCaller& part = found.try_emplace(text, LineCaller{text}).first->second;
    part.live_bytes += changed->stack->live_bytes;
    part.weight += weight_of(*changed);
  }
  std::vector<LineCaller> parts;
  parts.reserve(found.size());
  for (auto& [text, part] : found) parts.push_back(std::move(part));
  std::ranges::stable_sort(parts, std::greater(), &LineCaller::weight);
  return parts;
}

bool has_nearly_all(const std::vector<LineCaller>& parts) {
  std::uint64_t others = 0;
  for (const LineCaller& part : std::span(parts).subspan(1)) others += part.weight;
  return others <= parts.front().weight / 3;
}

void describe(LineSum& sum, FrameNames& names) {
  CodeLine& line = sum.line;
  line.leading = (*std::ranges::max_element(sum.stacks, {}, [](auto* changed) { return weight_of(*changed); }))->stack;
  line.callers = split_by(sum.stacks, [&](const Frames& frames) { return names.callers(frames); });
  if (has_nearly_all(line.callers)) line.callers.resize(1);
  const auto callees = split_by(sum.stacks, [&](const Frames& frames) { return names.callee(frames); });
  // A title that is a whole site is long enough.
  if (has_nearly_all(callees) && !callees.front().text.empty() && !contains(line.title, " < "))
    line.title += " → " + callees.front().text;
}

}  // namespace

std::vector<CodeLine> sum_by_line(const Snapshot& snapshot, std::span<const ChangedStack> stacks, FrameNames& names) {
  std::map<std::pair<Owner, std::string>, double> growing;
  for (const Finding& finding : snapshot.findings) {
    const Frames* frames = allocating_frames(finding);
    if (frames && is_any_growth(finding))
      growing[{finding.owner, names.line(*frames)}] = finding.bytes_per_second.value_or(0);
  }
  std::map<std::tuple<std::string, std::string, Labels>, LineSum> sums;
  for (const ChangedStack& changed : stacks) {
    const Stack& stack = *changed.stack;
    if (!holds_memory(stack) && changed.change == 0) continue;
    const Process* process = snapshot.process_of(stack.owner);
    const std::string title = names.line(*stack.frames);
    auto& [line, members] = sums[{title, process ? process->comm : snapshot.title(stack.owner), stack.labels}];
    // A damaged recording may hold any figures, and signed sums must not overflow.
    line.change = static_cast<std::int64_t>(static_cast<std::uint64_t>(line.change) + changed.change);
    if (changed.is_gone) continue;
    members.push_back(&changed);
    line.title = title;
    const auto verdict = growing.find({stack.owner, title});
    if (line.owners.insert(stack.owner).second && verdict != growing.end())
      line.verdict_rate = line.verdict_rate.value_or(0) + verdict->second;
    line.live.bytes += stack.live_bytes;
    line.live.count += stack.live_count;
    line.bytes_per_second += stack.bytes_per_second;
    line.estimated |= stack.estimated;
  }
  std::vector<CodeLine> lines;
  lines.reserve(sums.size());
  for (auto& [key, sum] : sums) {
    if (sum.stacks.empty()) continue;
    describe(sum, names);
    lines.push_back(std::move(sum.line));
  }
  std::ranges::stable_sort(lines, std::greater(),
                           [](const CodeLine& line) { return std::pair(line.verdict_rate, line.live.bytes); });
  return lines;
}

}  // namespace livebytes
