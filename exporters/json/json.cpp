#include "exporters/json/json.h"

#include <fmt/core.h>

#include <array>
#include <ctime>

#include "base/text.h"
#include "exporters/json/stack_members.h"

namespace livebytes {
namespace {

std::string iso_time(std::chrono::system_clock::time_point time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t since_epoch = std::chrono::system_clock::to_time_t(seconds);
  std::tm utc{};
  ::gmtime_r(&since_epoch, &utc);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", &utc);
  return fmt::format("{}.{:03}Z", text.data(), (time - seconds) / std::chrono::milliseconds(1));
}

Json describe(const Exit& exit) {
  return {{"code", value_or_null(exit.code)}, {"signal", value_or_null(exit.signal)}, {"oom_killed", exit.oom_killed}};
}

Json describe_account(const auto& account, const auto& parts) {
  Json members;
  for (const auto& part : parts) members[std::string(part.name)] = account[part.value];
  return members;
}

Json path_or_null(const Cgroup* cgroup) { return cgroup ? Json(printable(cgroup->path)) : Json(); }

Json describe(const AllocatorAccount& allocator) {
  return {{"name", printable(allocator.name)},
          {"in_use_bytes", allocator.in_use_bytes},
          {"cached_bytes", allocator.cached_bytes},
          {"free_bytes", allocator.free_bytes},
          {"fragmented_bytes", allocator.fragmented_bytes},
          {"resident_bytes", allocator.resident_bytes},
          {"pool_in_use_bytes", allocator.pool_bytes},
          {"pool_free_bytes", allocator.pool_free_bytes},
          {"measured_seconds", to_seconds(allocator.measured_at)}};
}

Json describe(const ManagedHeap& heap) {
  const RuntimeInfo& runtime = info_of(heap.runtime);
  Json members{{"runtime", runtime.name},
               {"version", text_or_null(heap.version)},
               {"retained_bytes", heap.levels.retained_bytes},
               {"counts_garbage", heap.counts_garbage},
               {"resident_bytes", heap.levels.resident_bytes},
               {"native_bytes", heap.levels.native_bytes},
               {"limit_bytes", number_or_null(heap.limit_bytes)},
               {"sample_bytes", number_or_null(heap.sample_bytes)}};
  if (!runtime.side_name.empty()) members[fmt::format("{}_bytes", runtime.side_name)] = heap.levels.side_bytes;
  return members;
}

Json describe(const Process& process, const Snapshot& snapshot) {
  const Charge charge = charge_of(process);
  const std::optional<Duration> census_age = snapshot.census_age(process);
  return {
      {"id", static_cast<std::uint32_t>(process.id)},
      {"pid", process.pid},
      {"comm", printable(process.comm)},
      {"container", text_or_null(process.container)},
      {"pod_uid", text_or_null(process.pod_uid)},
      {"rank", value_or_null(process.rank)},
      {"rss_bytes", process.rss_bytes},
      {"rss_account", describe_account(process.account, kAccountParts)},
      {"allocator", process.allocator ? describe(*process.allocator) : Json()},
      {"managed_heap", process.managed ? describe(*process.managed) : Json()},
      {"census_age_seconds", seconds_or_null(census_age)},
      {"usage_bytes", total_of(charge)},
      {"parts", describe_account(charge, kChargeParts)},
      {"swapped_bytes", process.swapped_bytes},
      {"mappings", number_or_null(process.mappings)},
      {"mappings_limit", number_or_null(process.most_mappings)},
      {"mappings_as_of_seconds", seconds_or_null(process.mappings_as_of)},
      {"cgroup", path_or_null(snapshot.find_cgroup(process.cgroup))},
      {"memory_limit_bytes", value_or_null(process.memory_limit_bytes)},
      {"mode", process.mode == Mode::kWindows ? "windows" : "continuous"},
      {"exit", process.exit ? describe(*process.exit) : Json()},
      {"seen_since_seconds", to_seconds(process.seen_since)},
      {"seen_from_start", process.seen_from_start},
      {"probed_calls", process.probed_calls},
      {"calls_per_second", process.calls_per_second},
      {"slowdown", process.slowdown},
      {"steps", process.steps},
      {"warnings", json_of(process.warnings)},
  };
}

Json describe(const Cgroup& cgroup) {
  return {{"path", printable(cgroup.path)},
          {"limit_bytes", value_or_null(cgroup.limit_bytes)},
          {"usage_bytes", cgroup.usage_bytes},
          {"parts", describe_account(cgroup.parts, kChargeParts)},
          {"swapped_bytes", cgroup.swapped_bytes}};
}

Json describe(const Frame& frame) {
  Json members = frame_names_json(frame);
  members["address"] = fmt::format("{:#x}", frame.address);
  members["inlined"] = frame.inlined;
  return members;
}

Json describe(const Owner& owner, const Snapshot& snapshot) {
  if (const Process* process = snapshot.process_of(owner))
    return {{"pid", process->pid}, {"process_id", number_of(owner)}};
  return {{"pid", nullptr}, {"process_id", nullptr}, {"cgroup", printable(snapshot.cgroup_of(owner)->path)}};
}

Json describe(const Finding& finding, const Snapshot& snapshot) {
  Json stacks = Json::object();
  Json moments = Json::object();
  for (const auto& [name, occurrence] : finding.stacks) {
    Json& list = stacks[printable(name)] = Json::array();
    for (const FrameRef& frame : occurrence.frames) list.push_back(describe(*frame));
    moments[printable(name)] = {{"tid", value_or_null(occurrence.tid)},
                                {"time_seconds", seconds_or_null(occurrence.time)}};
  }
  Json recent_calls = Json::array();
  for (const RuntimeCall& call : finding.recent_calls) {
    recent_calls.push_back(
        {{"function", printable(call.function)}, {"code", call.code}, {"time_seconds", to_seconds(call.time)}});
  }
  Json members{{"kind", name_of(finding.kind)}};
  members.update(describe(finding.owner, snapshot));
  members.update({
      {"message", printable(finding.message)},
      {"code", value_or_null(finding.code)},
      {"basis", finding.basis ? Json(name_of(*finding.basis)) : Json()},
      {"part", text_or_null(finding.part)},
      {"share", value_or_null(finding.share)},
      {"cause", text_or_null(finding.cause)},
      {"view", finding.view ? Json(name_of(*finding.view)) : Json()},
      {"type", text_or_null(finding.type)},
      {"holder", text_or_null(finding.holder)},
      {"bytes", value_or_null(finding.bytes)},
      {"bytes_per_second", value_or_null(finding.bytes_per_second)},
      {"bytes_per_step", value_or_null(finding.bytes_per_step)},
      {"seconds_to_limit", seconds_or_null(finding.time_to_limit)},
      {"code_name", text_or_null(finding.code_name)},
      {"count", finding.count},
      {"first", finding.first},
      {"stacks", std::move(stacks)},
      {"moments", std::move(moments)},
      {"recent_calls", std::move(recent_calls)},
  });
  return members;
}

Json describe_trace(const Snapshot& snapshot) {
  Json views = Json::array();
  for (const View view : snapshot.views) views.push_back(name_of(view));
  const Lost& lost = snapshot.lost;
  return {
      {"format_version", kJsonFormatVersion},
      {"started", iso_time(snapshot.started)},
      {"elapsed_seconds", to_seconds(snapshot.elapsed)},
      {"sample_bytes", snapshot.sample_bytes},
      {"views", std::move(views)},
      {"lost", {{"blocks", lost.blocks}, {"stacks", lost.stacks}, {"events", lost.events}}},
      {"warnings", json_of(snapshot.warnings)},
      {"too_short_to_judge", snapshot.too_short_to_judge},
  };
}

// Stacks are nearly all of the output, so they are joined from text rather than built as values.
class StackWriter {
 public:
  explicit StackWriter(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // Empty for one that holds nothing.
  std::string text(const Stack& stack) {
    if (!holds_memory(stack)) return "";
    std::string& opening = openings_[stack.owner];
    if (opening.empty()) opening = open_object(describe(stack.owner, snapshot_));
    return fmt::format(
        R"({},"view":"{}","live_bytes":{},"live_count":{},"allocated_bytes":{},"allocated_count":{},"age_seconds":{},)"
        R"("device":{},"bytes_per_step":{},"copy_on_write":{},"estimated":{},"complete":{}{})",
        opening, name_of(stack.view), stack.live_bytes, stack.live_count, stack.allocated_bytes, stack.allocated_count,
        stack.age ? fmt::format("{}", to_seconds(*stack.age)) : "null", text_or_null(device_of(stack)).dump(),
        value_or_null(stack.bytes_per_step).dump(), is_copy_on_write(stack), stack.estimated, stack.complete,
        ending_.text(stack));
  }

 private:
  const Snapshot& snapshot_;
  std::unordered_map<Owner, std::string> openings_;
  StackEnding ending_{describe};
};

}  // namespace

void write_json(const Snapshot& snapshot, const ExportOptions& /*options*/, const ByteSink& sink) {
  StackWriter stacks(snapshot);
  const auto stack_text = [&](const Stack& stack) { return stacks.text(stack); };
  sink(open_object(describe_trace(snapshot)));
  write_list(sink, "processes", snapshot.processes,
             [&](const Process& process) { return describe(process, snapshot).dump(); });
  write_list(sink, "cgroups", snapshot.cgroups, [](const Cgroup& cgroup) { return describe(cgroup).dump(); });
  write_list(sink, "findings", snapshot.findings,
             [&](const Finding& finding) { return describe(finding, snapshot).dump(); });
  write_list(sink, "windows", snapshot.windows, [&](const Window& window) {
    Json members = describe(window.process, snapshot);
    members.update({{"start_seconds", to_seconds(window.start)}, {"end_seconds", to_seconds(window.end)}});
    std::string text = open_object(members);
    write_list([&](std::string_view part) { text += part; }, "stacks", window.stacks, stack_text);
    return text + "}";
  });
  write_list(sink, "stacks", snapshot.stacks, stack_text);
  sink("}\n");
}

}  // namespace livebytes
