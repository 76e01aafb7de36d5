#include "exporters/terminal/figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/units.h"
#include "verdicts/wording.h"

namespace livebytes {

std::string percent(double share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return fmt::format("{:.{}f}%", share * 100, share > 0 && share < 0.0995 ? 1 : 0);
}

std::string percent_of(std::uint64_t part, std::uint64_t whole) {
  return percent(whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole));
}

std::string format_figure(std::uint64_t bytes, bool estimated) { return (estimated ? "~" : "") + format_bytes(bytes); }

std::string count_figure(std::uint64_t count, bool estimated) { return (estimated ? "~" : "") + format_count(count); }

Span change_figure(std::int64_t bytes, bool estimated) {
  if (bytes == 0) return {"0", kDim};
  return {fmt::format("{}{}{}", estimated ? "~" : "", bytes > 0 ? '+' : '-', format_bytes(magnitude_of(bytes))),
          bytes > 0 ? kRed : kGreen};
}

Span rate_figure(double bytes_per_second) {
  return bytes_per_second > 0 ? Span{"+" + format_rate(bytes_per_second, "/s", "/h"), kRed} : Span();
}

Span aligned(Span figure, std::size_t width) { return {fmt::format("{:>{}}", figure.text, width), figure.style}; }

std::string_view unit_of(View view) {
  return view == View::kMappings ? "mapping" : view->counts_pages ? "page" : "block";
}

TextLine describe_labels(const Stack& stack) {
  const std::string device = describe_device(stack.labels);
  const std::string labels = label_text(stack.labels);
  return {{device.empty() ? "" : "  " + device},
          {is_copy_on_write(stack) ? "  copied on write" : "", kYellow},
          {labels.empty() ? "" : "  " + labels}};
}

Span styled_state(const Process& process) {
  const Exit exit = process.exit.value_or(Exit());
  return {state_of(process), exit.oom_killed || exit.signal || exit.code.value_or(0) != 0 ? kRed : kPlain};
}

TextLine status_line(const Snapshot& snapshot) {
  double calls_per_second = 0;
  double slowdown = 0;
  for (const Process& process : snapshot.processes) {
    if (process.is_past) continue;
    calls_per_second += process.calls_per_second;
    slowdown = std::max(slowdown, process.slowdown);
  }
  const std::string slower = slowdown < 1 ? percent(slowdown) : fmt::format("{:.1f}x", 1 + slowdown);
  std::string lost;
  for (const auto& [count, noun] :
       {std::pair{snapshot.lost.blocks, "block"}, {snapshot.lost.stacks, "stack"}, {snapshot.lost.events, "event"}}) {
    if (count > 0) lost += (lost.empty() ? "LOST " : ", ") + counted(count, noun);
  }
  return {{fmt::format(
              "{} | {} calls/s | slowdown {}{}{} | {} | ", format_duration(snapshot.elapsed),
              format_count(std::llround(calls_per_second)),
              std::ranges::count(snapshot.processes, false, &Process::is_past) > 1 ? "up to " : "",
              slower.starts_with('<') ? "" : "~", slower,
              snapshot.sample_bytes == 0 ? "exact unless ~" : "sampled every " + format_bytes(snapshot.sample_bytes))},
          lost.empty() ? Span{"nothing lost"} : Span{lost, kRed}};
}

}  // namespace livebytes
