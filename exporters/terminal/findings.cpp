#include "exporters/terminal/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostFindings = 5;

void add_occurrence(Page& page, std::string_view name, const Occurrence& occurrence) {
  std::string when;
  if (occurrence.tid) when += fmt::format(", thread {}", *occurrence.tid);
  if (occurrence.time) when += fmt::format(", {} into the trace", format_duration(*occurrence.time));
  page.add_line({{"  " + printable(name)}, {when, kDim}, {":"}});
  page.add_frames(occurrence.frames, true);
}

void add_recent_calls(Page& page, const std::vector<RuntimeCall>& calls) {
  if (calls.empty()) return;
  std::vector<Span> line{{"  calls before it, oldest first: ", kDim}};
  for (const RuntimeCall& call : calls) {
    if (line.size() > 1) line.push_back({", "});
    line.push_back({printable(call.function)});
    if (call.code != 0) line.push_back({fmt::format(" (failed: {})", call.code), kRed});
  }
  page.add_line(line);
}

void add_finding(Page& page, const Finding& finding, const Snapshot& snapshot) {
  const bool needs_owner = snapshot.has_several_owners() || snapshot.cgroup_of(finding.owner) != nullptr;
  const std::string subject = needs_owner ? snapshot.title(finding.owner) + ": " : "";
  page.add_line({{std::string(name_of(finding.kind)) + ": ", kRed},
                 {subject},
                 {printable(finding.message), kBold},
                 {finding.count > 1 ? fmt::format(" ({})", counted(finding.count, "time")) : ""},
                 {finding.first ? " [first failure]" : "", kYellow}});
  if (const auto at = finding.stacks.find("at"); at != finding.stacks.end())
    add_occurrence(page, at->first, at->second);
  for (const auto& [name, occurrence] : finding.stacks) {
    // A type that stands alone is in the message.
    const bool adds_nothing = occurrence.frames.size() == 1 && occurrence.frames.front()->language == Language::kType;
    if (name != "at" && !adds_nothing) add_occurrence(page, name, occurrence);
  }
  add_recent_calls(page, finding.recent_calls);
  page.add_line({});
}

}  // namespace

void add_findings(Page& page, const Snapshot& snapshot) {
  if (snapshot.too_short_to_judge) {
    page.add_line({{std::string(kTooShortToJudge), kDim}});
    page.add_line({});
  }
  std::vector<const Finding*> findings;
  findings.reserve(snapshot.findings.size());
  for (const Finding& finding : snapshot.findings) findings.push_back(&finding);
  // One process's echoes must not crowd out another's first failure.
  std::stable_partition(findings.begin(), findings.end(), [](const Finding* finding) { return finding->first; });
  const std::size_t shown = std::min(findings.size(), kMostFindings);
  for (const Finding* finding : std::span(findings).first(shown)) add_finding(page, *finding, snapshot);
  if (shown == findings.size()) return;
  page.add_line(
      {{fmt::format("... and {}; -o FILE.json lists them all", counted(findings.size() - shown, "more finding")),
        kYellow}});
  page.add_line({});
}

}  // namespace livebytes
