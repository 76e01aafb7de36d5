// Chrome's trace format, for Perfetto: counters of RSS and of each view, and findings as instants.
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "exporters/timeline.h"
#include "exporters/writers.h"

namespace livebytes {

void write_perfetto(const Snapshot& snapshot, const ExportOptions& /*options*/, const Sink& sink) {
  const char* separator = "\n";
  const auto emit = [&](const char* phase, std::string_view name, int pid, Duration time, const nlohmann::json& args) {
    nlohmann::json event{{"ph", phase}, {"name", name}, {"pid", pid}, {"tid", pid}, {"args", args}};
    event["ts"] = time / std::chrono::microseconds(1);
    if (*phase == 'i') event["s"] = "p";
    sink(separator + event.dump());
    separator = ",\n";
  };
  std::set<std::pair<ProcessId, View>> estimated;
  for (const Stack& stack : snapshot.stacks) {
    if (stack.estimated) estimated.emplace(stack.process, stack.view);
  }

  sink(R"({"traceEvents":[)");
  const Timeline timeline = timeline_of(snapshot);
  std::map<int, int> programs;
  for (const Process& process : snapshot.processes) {
    emit("M", "process_name", process.pid, {}, {{"name", printable(process.comm)}});
    // After an exec, a pid has a second set of counters.
    const int program = ++programs[process.pid];
    const std::string suffix = program == 1 ? "" : " #" + std::to_string(program);
    const Timeline::Track& track = timeline.tracks.at(process.id);
    for (std::size_t point = 0; point < timeline.times.size(); ++point) {
      const std::optional<std::uint64_t> rss = track.rss[point];
      if (!rss) continue;
      emit("C", "RSS" + suffix, process.pid, timeline.times[point], {{"bytes", *rss}});
      for (const auto& [view, totals] : track.views) {
        const std::string name =
            std::string(name_of(view)) + (estimated.contains({process.id, view}) ? " (estimated)" : "") + suffix;
        emit("C", name, process.pid, timeline.times[point], {{"bytes", totals[point]}});
      }
    }
  }
  for (const Finding& finding : snapshot.findings) {
    const auto at = finding.stacks.find("at");
    const Duration time = at == finding.stacks.end() ? snapshot.elapsed : at->second.time.value_or(snapshot.elapsed);
    emit("i", printable(finding.kind), snapshot.process(finding.process).pid, time,
         {{"message", printable(finding.message)}, {"count", finding.count}});
  }
  sink("\n]}\n");
}

}  // namespace livebytes
