#include "exporters/terminal/warnings.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace livebytes {

std::vector<SharedWarning> distinct_warnings(const Snapshot& snapshot) {
  std::vector<SharedWarning> distinct;
  distinct.reserve(snapshot.warnings.size());
  for (const Warning& warning : snapshot.warnings) distinct.push_back({&warning});
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> places;
  for (const Process& process : snapshot.processes) {
    for (const Warning& warning : process.warnings) {
      const auto [place, is_new] = places.try_emplace({warning.message, warning.remedy}, distinct.size());
      if (is_new) {
        distinct.push_back({&warning, &process});
      } else {
        ++distinct[place->second].others;
      }
    }
  }
  return distinct;
}

void add_warning(Page& page, const SharedWarning& shared) {
  const auto& [warning, first, others] = shared;
  const std::string subject =
      first ? full_title_of(*first) + (others == 0 ? "" : " and " + counted(others, "other")) + ": " : "";
  page.add_sentence({{"warning: ", kYellow}, {subject + printable(warning->message)}});
  if (!warning->remedy.empty()) page.add_sentence({{"  remedy: ", kDim}, {printable(warning->remedy)}});
}

void add_warnings(Page& page, const Snapshot& snapshot, MostWarnings most) {
  const std::vector<SharedWarning> distinct = distinct_warnings(snapshot);
  const std::size_t of_trace = snapshot.warnings.size();
  const std::size_t shown = std::min(most.in_all, of_trace + std::min(most.of_processes, distinct.size() - of_trace));
  for (const SharedWarning& shared : std::span(distinct).first(shown)) add_warning(page, shared);
  if (shown < distinct.size()) add_remainder(page, counted(distinct.size() - shown, "more warning"));
}

}  // namespace livebytes
