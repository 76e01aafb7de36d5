#include "exporters/html/page_findings.h"

#include <algorithm>

#include "analysis/finding_order.h"
#include "base/text.h"
#include "base/units.h"
#include "exporters/common/json_values.h"
#include "exporters/common/stack_outline.h"

namespace livebytes {
namespace {

bool is_same_place(const FrameRef& a, const FrameRef& b) {
  return a == b || (a->address == b->address && a->line == b->line && a->function == b->function && a->file == b->file);
}

// The stack that made or holds the memory of which a finding tells. Null if it has none.
const Frames* frames_of_memory(const Finding& finding) {
  for (const char* name : {"allocated", "grew", "largest", "before", "at"}) {
    const auto found = finding.stacks.find(name);
    if (found != finding.stacks.end() && !found->second.frames.empty()) return &found->second.frames;
  }
  return nullptr;
}

class RowFinder {
 public:
  RowFinder(const std::vector<PageRow>& rows, FrameNames& names) : rows_(rows), names_(names) {
    for (std::size_t row = 0; row < rows.size(); ++row) by_owner_[rows[row].stack->owner].push_back(row);
  }

  // Among rows that fit equally, the one that grows fastest, or else the largest.
  std::optional<std::size_t> find(const Finding& finding) {
    const Frames* frames = frames_of_memory(finding);
    std::optional<std::size_t> best;
    std::pair<int, double> best_fit{0, 0};
    for (const std::size_t row : by_owner_[finding.owner]) {
      const Stack& stack = *rows_[row].stack;
      if (finding.view && stack.view != *finding.view) continue;
      const std::pair fit{
          (frames ? fit_of_frames(*frames, *stack.frames) : 0) + (has_blocks_of(finding, stack) ? 1 : 0),
          stack.bytes_per_second};
      if (fit.first == 0 || fit <= best_fit) continue;
      best = row;
      best_fit = fit;
    }
    return best;
  }

 private:
  // A verdict is on a line, whose stacks come and go.
  int fit_of_frames(const Frames& wanted, const Frames& frames) {
    constexpr int kSameStack = 4;
    constexpr int kSameLine = 2;
    if (std::ranges::equal(wanted, frames, is_same_place)) return kSameStack;
    const FrameRef* wanted_line = blamed_in(wanted);
    const FrameRef* line = blamed_in(frames);
    return wanted_line && line && is_same_place(*wanted_line, *line) ? kSameLine : 0;
  }

  const FrameRef* blamed_in(const Frames& frames) {
    const auto [entry, is_new] = blamed_.try_emplace(&frames);
    if (is_new) entry->second = names_.blamed_frame(frames);
    return entry->second;
  }

  static bool has_blocks_of(const Finding& finding, const Stack& stack) {
    const std::string_view type = stack.evidence ? stack.evidence->type : type_in(*stack.frames);
    const std::string_view holder = stack.evidence ? stack.evidence->holder : holder_in(*stack.frames);
    return !(finding.type.empty() && finding.holder.empty()) && (finding.type.empty() || type == finding.type) &&
           holder == finding.holder;
  }

  const std::vector<PageRow>& rows_;
  FrameNames& names_;
  std::map<Owner, std::vector<std::size_t>> by_owner_;
  std::unordered_map<const Frames*, const FrameRef*> blamed_;
};

PageJson page_occurrence(const NamedOccurrence& named, FrameNames& names) {
  const Occurrence& occurrence = named.second;
  PageJson lines = PageJson::array();
  for (const OutlineLine& line : outline_frames(occurrence.frames, names))
    lines.push_back(PageJson::array({line.text, line.place, line.kind == OutlineLine::Kind::kProgram}));
  return {{"name", printable(named.first)},
          {"thread", value_or_null(occurrence.tid)},
          {"time", seconds_or_null(occurrence.time)},
          {"lines", lines}};
}

PageJson page_finding(const Finding& finding, FrameNames& names) {
  PageJson stacks = PageJson::array();
  for (const NamedOccurrence* named : in_time_order(finding)) stacks.push_back(page_occurrence(*named, names));
  PageJson calls = PageJson::array();
  for (const RuntimeCall& call : finding.recent_calls)
    calls.push_back(PageJson::array({printable(call.function), call.code}));
  const Frames* frames = frames_of_memory(finding);
  return {{"kind", name_of(finding.kind)},
          {"verdict", is_verdict(finding.kind)},
          {"owner", number_of(finding.owner)},
          {"message", printable(finding.message)},
          // Unlike the message, it stays the same from snapshot to snapshot.
          {"topic", (frames ? names.line(*frames) : "") + printable(finding.holder + finding.part)},
          {"count", finding.count},
          {"view", finding.view ? name_of(*finding.view) : ""},
          {"stacks", stacks},
          {"calls", calls}};
}

}  // namespace

PageJson page_findings(const PageSubject& subject) {
  PageJson findings = PageJson::array();
  if (subject.snapshot.findings.empty()) return findings;
  FrameNames names;
  RowFinder finder(subject.rows, names);
  for (const Finding* finding : worst_first(subject.snapshot)) {
    findings.push_back(page_finding(*finding, names));
    findings.back()["row"] = value_or_null(finder.find(*finding));
  }
  return findings;
}

}  // namespace livebytes
