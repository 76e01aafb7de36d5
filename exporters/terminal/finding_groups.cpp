#include "exporters/terminal/finding_groups.h"

#include <fmt/core.h>

#include "analysis/finding_order.h"
#include "base/units.h"
#include "exporters/terminal/findings.h"
#include "exporters/terminal/next_command.h"

namespace livebytes {

std::string topic_of(const Finding& finding, FrameNames& names) {
  std::string topic = fmt::format("{}\n{}", name_of(finding.kind), finding.code.value_or(0));
  for (const auto& [role, occurrence] : finding.stacks) topic += "\n" + names.line(occurrence.frames);
  // A line may be given a part or a holder later, and is no news then.
  if (finding.stacks.empty()) topic += fmt::format("\n{}\n{}\n{}", finding.part, finding.holder, finding.type);
  return topic;
}

std::vector<FindingGroup> group_findings(const Snapshot& snapshot, const std::vector<const Finding*>& worst_first) {
  FrameNames names;
  std::vector<FindingGroup> groups;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (const Finding* finding : worst_first) {
    const Process* process = snapshot.process_of(finding->owner);
    const auto [place, is_new] = places.try_emplace(
        {process ? process->comm : snapshot.title(finding->owner), topic_of(*finding, names)}, groups.size());
    if (is_new) {
      groups.push_back({finding});
    } else {
      groups[place->second].others.push_back(finding);
    }
  }
  return groups;
}

void add_finding_group(Page& page, const FindingGroup& group, const Snapshot& snapshot, std::size_t most_frames) {
  const Finding& finding = *group.worst;
  std::set<Owner> owners{finding.owner};
  for (const Finding* other : group.others) owners.insert(other->owner);
  TextLine headline = finding_headline(finding, subject_of(finding, snapshot));
  if (!group.others.empty()) {
    headline.push_back(
        {fmt::format(" [and the like in {}]", owners.size() > 1 ? counted(owners.size() - 1, "other process", "es")
                                                                : counted(group.others.size(), "more finding")),
         kYellow});
  }
  page.add_sentence(headline);
  if (most_frames != 0) add_stacks_of(page, finding, most_frames);
  if (!is_mere_stop(finding)) add_next_command(page, finding, snapshot);
}

}  // namespace livebytes
