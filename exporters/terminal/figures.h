// The short phrases and figures that every terminal report shares.
#pragma once

#include "exporters/terminal/line.h"
#include "model/snapshot.h"

namespace livebytes {

std::string percent(double share);
std::string percent_of(std::uint64_t part, std::uint64_t whole);
// With a "~" in front of an estimate.
std::string format_figure(std::uint64_t bytes, bool estimated);
std::string count_figure(std::uint64_t count, bool estimated);
// "+2.00 MiB" in red, "-1.00 MiB" in green, or "0".
Span change_figure(std::int64_t bytes, bool estimated = false);
// "+2.00 MiB/s", or nothing for no growth.
Span rate_figure(double bytes_per_second);
Span aligned(Span figure, std::size_t width);

// "block", "page" or "mapping".
std::string_view unit_of(View view);
// What sets a row apart from others of its frames: "  on cuda:0", "  [cache=dentry]".
TextLine describe_labels(const Stack& stack);
Span styled_state(const Process& process);
// The time, the cost, and anything lost.
TextLine status_line(const Snapshot& snapshot);

}  // namespace livebytes
