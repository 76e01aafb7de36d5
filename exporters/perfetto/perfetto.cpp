#include "exporters/perfetto/perfetto.h"

#include <nlohmann/json.hpp>
#include <set>

#include "analysis/timeline.h"
#include "base/text.h"

namespace livebytes {

void write_perfetto(const Snapshot& snapshot, const ExportOptions& /*options*/, const ByteSink& sink) {
  const char* separator = "\n";
  const auto emit = [&](const char* phase, std::string_view name, std::uint64_t pid, Duration time,
                        const nlohmann::json& args) {
    nlohmann::json event{{"ph", phase}, {"name", name}, {"pid", pid}, {"tid", pid}, {"args", args}};
    event["ts"] = time / std::chrono::microseconds(1);
    if (*phase == 'i') event["s"] = "p";
    sink(separator + event.dump());
    separator = ",\n";
  };
  // Perfetto groups counters only by process, so a cgroup poses as one.
  const auto pid_of = [&](const Owner& owner) -> std::uint64_t {
    const Process* process = snapshot.process_of(owner);
    return process ? process->pid : number_of(owner);
  };
  std::set<std::pair<Owner, View>> estimated;
  for (const Stack& stack : snapshot.stacks) {
    if (stack.estimated) estimated.emplace(stack.owner, stack.view);
  }

  sink(R"({"traceEvents":[)");
  const Timeline timeline = timeline_of(snapshot);
  std::map<std::uint64_t, int> programs;
  for (const auto& [owner, track] : timeline.tracks) {
    const Process* process = snapshot.process_of(owner);
    const std::uint64_t pid = pid_of(owner);
    emit("M", "process_name", pid, {}, {{"name", process ? printable(process->comm) : snapshot.title(owner)}});
    // After an exec, a pid has a second set of counters.
    const int program = ++programs[pid];
    const std::string suffix = program == 1 ? "" : " #" + std::to_string(program);

    for (std::size_t point = 0; point < timeline.times.size(); ++point) {
      const std::optional<std::uint64_t> rss = track.rss[point];
      if (!rss) continue;
      emit("C", (process ? "RSS" : "usage") + suffix, pid, timeline.times[point], {{"bytes", *rss}});
      for (const auto& [view, totals] : track.views) {
        const std::string name =
            std::string(name_of(view)) + (estimated.contains({owner, view}) ? " (estimated)" : "") + suffix;
        emit("C", name, pid, timeline.times[point], {{"bytes", totals[point]}});
      }
    }
  }
  for (const Finding& finding : snapshot.findings) {
    const auto at = finding.stacks.find("at");
    const Duration time = at == finding.stacks.end() ? snapshot.elapsed : at->second.time.value_or(snapshot.elapsed);
    emit("i", name_of(finding.kind), pid_of(finding.owner), time,
         {{"message", printable(finding.message)}, {"count", finding.count}});
  }
  sink("\n]}\n");
}

}  // namespace livebytes
