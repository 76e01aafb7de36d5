// The report that fits one screen: processes by growth, the one table that matters, and the findings, worst first.
#pragma once

#include "exporters/terminal/options.h"
#include "model/snapshot.h"

namespace livebytes {

inline constexpr std::size_t kSummaryLines = 50;

std::string render_summary(const Snapshot& snapshot, const TerminalOptions& options);

// The summary, or the full tables if the options ask for them. Those show the change since `previous`, unless that is
// null.
std::string render_report(const Snapshot& now, const Snapshot* previous, const TerminalOptions& options);

}  // namespace livebytes
