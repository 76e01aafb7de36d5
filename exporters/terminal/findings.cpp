#include "exporters/terminal/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/finding_order.h"
#include "base/text.h"
#include "base/units.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostFindings = 5;

void add_occurrence(Page& page, const NamedOccurrence& named, std::size_t most_frames = SIZE_MAX) {
  const auto& [name, occurrence] = named;
  // A type that stands alone is in the message.
  if (name != "at" && occurrence.frames.size() == 1 && occurrence.frames.front()->language == Language::kType) return;
  std::string when;
  if (occurrence.tid) when += fmt::format(", thread {}", *occurrence.tid);
  if (occurrence.time) when += fmt::format(", {} into the trace", format_duration(*occurrence.time));
  page.add_line({{"  " + printable(name)}, {when, kDim}, {":"}});
  page.add_frames(occurrence.frames, true, most_frames);
}

void add_recent_calls(Page& page, const std::vector<RuntimeCall>& calls) {
  if (calls.empty()) return;
  TextLine line{{"  calls before it, oldest first: ", kDim}};
  for (const RuntimeCall& call : calls) {
    if (line.size() > 1) line.push_back({", "});
    line.push_back({printable(call.function)});
    if (call.code != 0) line.push_back({fmt::format(" (failed: {})", call.code), kRed});
  }
  page.add_sentence(line);
}

}  // namespace

TextLine finding_headline(const Finding& finding, const std::string& subject) {
  return {{std::string(name_of(finding.kind)) + ": ", kRed},
          {subject.empty() ? "" : subject + ": "},
          {printable(finding.message), kBold},
          {finding.count > 1 ? fmt::format(" ({})", counted(finding.count, "time")) : ""},
          {finding.first ? " [first failure]" : "", kYellow}};
}

std::string subject_of(const Finding& finding, const Snapshot& snapshot) {
  return snapshot.has_several_owners() || snapshot.cgroup_of(finding.owner) ? snapshot.title(finding.owner) : "";
}

void add_stacks_of(Page& page, const Finding& finding, std::size_t most_frames) {
  for (const NamedOccurrence* named : in_time_order(finding)) add_occurrence(page, *named, most_frames);
  add_recent_calls(page, finding.recent_calls);
}

void add_first_findings(Page& page, const Snapshot& snapshot) {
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
  for (const Finding* finding : std::span(findings).first(shown)) {
    page.add_sentence(finding_headline(*finding, subject_of(*finding, snapshot)));
    for (const bool is_at : {true, false}) {
      for (const NamedOccurrence& named : finding->stacks) {
        if ((named.first == "at") == is_at) add_occurrence(page, named);
      }
    }
    add_recent_calls(page, finding->recent_calls);
    page.add_line({});
  }
  if (shown == findings.size()) return;
  add_remainder(page, counted(findings.size() - shown, "more finding"));
  page.add_line({});
}

}  // namespace livebytes
