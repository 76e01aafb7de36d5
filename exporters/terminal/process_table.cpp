#include "exporters/terminal/process_table.h"

#include <fmt/core.h>

#include "analysis/finding_order.h"
#include "base/units.h"
#include "exporters/terminal/figures.h"
#include "model/finding_topics.h"

namespace livebytes {

std::string change_heading(const RecentChange& recent) { return "IN " + format_duration(recent.span()); }

TextLine process_heading(const RecentChange& recent) {
  const bool has_past = recent.span() != Duration();
  return {{fmt::format("{:>10}{}  PROCESS", "RSS",
                       has_past ? fmt::format("{:>12}{:>13}", change_heading(recent), "GROWTH") : ""),
           kDim}};
}

TextLine process_row(const Standing& standing, const RecentChange& recent) {
  const Process& process = *standing.process;
  TextLine line{aligned({format_bytes(process.rss_bytes), process.is_past ? kDim : kBold}, 10)};
  if (recent.span() != Duration()) {
    line.push_back(aligned({process.is_past ? "" : change_figure(standing.change).text}, 12));
    line.push_back(aligned(rate_figure(standing.bytes_per_second), 13));
  }
  line.push_back({"  " + full_title_of(process), process.is_past ? kPlain : kBold});
  if (process.exit) line.insert(line.end(), {{"  "}, styled_state(process)});
  const Finding* worst = standing.worst;
  if (worst && !is_death(worst->kind) && (worst->kind != FindingKind::kGrowth || standing.bytes_per_second == 0))
    line.push_back(
        {fmt::format("  {}{}", name_of(worst->kind), is_of_address_space(*worst) ? " of address space" : ""), kRed});
  if (process.steps != 0) line.push_back({"  " + counted(process.steps, "step"), kDim});
  if (process.mode == Mode::kWindows && !process.exit) line.push_back({"  probed in windows", kDim});
  return line;
}

}  // namespace livebytes
