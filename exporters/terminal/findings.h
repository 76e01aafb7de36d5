// Findings, as a terminal shows them.
#pragma once

#include "exporters/terminal/page.h"

namespace livebytes {

// Its kind, `subject` unless that is empty, and its message.
TextLine finding_headline(const Finding& finding, const std::string& subject);
// Its owner's title, or nothing where there is only one.
std::string subject_of(const Finding& finding, const Snapshot& snapshot);
// In the order in which they happened, each cut to `most_frames` lines.
void add_stacks_of(Page& page, const Finding& finding, std::size_t most_frames = SIZE_MAX);

// For the full tables: the first few, in the snapshot's order.
void add_first_findings(Page& page, const Snapshot& snapshot);

}  // namespace livebytes
