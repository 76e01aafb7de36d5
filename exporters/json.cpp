// The whole snapshot as JSON, with each process, stack and finding on a line of its own.
#include <fmt/core.h>

#include <array>
#include <ctime>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/text.h"
#include "exporters/writers.h"

namespace livebytes {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(printable(text)); }

template <typename T>
Json value_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

std::string iso_time(std::chrono::system_clock::time_point time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t since_epoch = std::chrono::system_clock::to_time_t(seconds);
  std::tm utc{};
  ::gmtime_r(&since_epoch, &utc);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", &utc);
  return fmt::format("{}.{:03}Z", text.data(), (time - seconds) / std::chrono::milliseconds(1));
}

Json describe(const std::vector<Warning>& warnings) {
  Json list = Json::array();
  for (const Warning& warning : warnings) {
    list.push_back({{"message", printable(warning.message)}, {"remedy", printable(warning.remedy)}});
  }
  return list;
}

Json describe(const Exit& exit) {
  return {{"code", value_or_null(exit.code)}, {"signal", value_or_null(exit.signal)}, {"oom_killed", exit.oom_killed}};
}

Json describe(const RssAccount& account) {
  return {{"live_heap", account.live_heap},         {"held_by_allocator", account.held_by_allocator},
          {"mappings", account.mappings},           {"files_and_shared", account.files_and_shared},
          {"before_attach", account.before_attach}, {"unexplained", account.unexplained}};
}

Json describe(const Process& process) {
  return {
      {"id", static_cast<std::uint32_t>(process.id)},
      {"pid", process.pid},
      {"comm", printable(process.comm)},
      {"container", text_or_null(process.container)},
      {"pod_uid", text_or_null(process.pod_uid)},
      {"rank", value_or_null(process.rank)},
      {"rss_bytes", process.rss_bytes},
      {"rss_account", describe(process.account)},
      {"memory_limit_bytes", value_or_null(process.memory_limit_bytes)},
      {"mode", process.mode == Mode::kWindows ? "windows" : "continuous"},
      {"exit", process.exit ? describe(*process.exit) : Json()},
      {"seen_since_seconds", to_seconds(process.seen_since)},
      {"seen_from_start", process.seen_from_start},
      {"probed_calls", process.probed_calls},
      {"calls_per_second", process.calls_per_second},
      {"slowdown", process.slowdown},
      {"steps", process.steps},
      {"warnings", describe(process.warnings)},
  };
}

Json describe(const Frame& frame) {
  return {
      {"kind", frame.kind == FrameKind::kPython ? "python" : "native"},
      {"function", text_or_null(frame.function)},
      {"file", text_or_null(frame.file)},
      {"line", frame.line == 0 ? Json() : Json(frame.line)},
      {"module", frame.module ? text_or_null(frame.module->name) : Json()},
      {"address", fmt::format("{:#x}", frame.address)},
      {"inlined", frame.inlined},
  };
}

Json describe(const Finding& finding, const Snapshot& snapshot) {
  Json stacks = Json::object();
  Json moments = Json::object();
  for (const auto& [name, occurrence] : finding.stacks) {
    Json& list = stacks[printable(name)] = Json::array();
    for (const FrameRef& frame : occurrence.frames) list.push_back(describe(*frame));
    moments[printable(name)] = {{"tid", value_or_null(occurrence.tid)},
                                {"time_seconds", occurrence.time ? Json(to_seconds(*occurrence.time)) : Json()}};
  }
  Json recent_calls = Json::array();
  for (const RuntimeCall& call : finding.recent_calls) {
    recent_calls.push_back(
        {{"function", printable(call.function)}, {"code", call.code}, {"time_seconds", to_seconds(call.time)}});
  }
  return {
      {"kind", printable(finding.kind)},
      {"pid", snapshot.process(finding.process).pid},
      {"process_id", static_cast<std::uint32_t>(finding.process)},
      {"message", printable(finding.message)},
      {"code", value_or_null(finding.code)},
      {"view", finding.view ? Json(name_of(*finding.view)) : Json()},
      {"bytes", value_or_null(finding.bytes)},
      {"bytes_per_second", value_or_null(finding.bytes_per_second)},
      {"bytes_per_step", value_or_null(finding.bytes_per_step)},
      {"seconds_to_limit", finding.time_to_limit ? Json(to_seconds(*finding.time_to_limit)) : Json()},
      {"code_name", text_or_null(finding.code_name)},
      {"count", finding.count},
      {"first", finding.first},
      {"stacks", std::move(stacks)},
      {"moments", std::move(moments)},
      {"recent_calls", std::move(recent_calls)},
  };
}

Json describe_trace(const Snapshot& snapshot) {
  Json views = Json::array();
  for (const View view : snapshot.views) views.push_back(name_of(view));
  const Lost& lost = snapshot.lost;
  return {
      {"format_version", kFormatVersion},
      {"started", iso_time(snapshot.started)},
      {"elapsed_seconds", to_seconds(snapshot.elapsed)},
      {"sample_bytes", snapshot.sample_bytes},
      {"views", std::move(views)},
      {"lost", {{"blocks", lost.blocks}, {"stacks", lost.stacks}, {"events", lost.events}}},
      {"warnings", describe(snapshot.warnings)},
  };
}

// Stacks are nearly all of the output, so they are joined from frames that were each serialised once.
class StackWriter {
 public:
  explicit StackWriter(const Snapshot& snapshot) : snapshot_(snapshot) {}

  std::string text(const Stack& stack) {
    std::string text = fmt::format(
        R"({{"pid":{},"process_id":{},"view":"{}","live_bytes":{},"live_count":{},"allocated_bytes":{},)"
        R"("allocated_count":{},"age_seconds":{},"device":{},"bytes_per_step":{},)"
        R"("copy_on_write":{},"estimated":{},"complete":{},"frames":[)",
        snapshot_.process(stack.process).pid, static_cast<std::uint32_t>(stack.process), name_of(stack.view),
        stack.live_bytes, stack.live_count, stack.allocated_bytes, stack.allocated_count,
        stack.age ? fmt::format("{}", to_seconds(*stack.age)) : "null", text_or_null(stack.device).dump(),
        value_or_null(stack.bytes_per_step).dump(), stack.copy_on_write, stack.estimated, stack.complete);
    for (const FrameRef& frame : *stack.frames) {
      std::string& serialised = frames_[frame.get()];
      if (serialised.empty()) serialised = describe(*frame).dump();
      if (!text.ends_with('[')) text += ',';
      text += serialised;
    }
    text += "]}";
    return text;
  }

 private:
  const Snapshot& snapshot_;
  std::unordered_map<const Frame*, std::string> frames_;
};

// Writes a member that is a list, leaving out the items whose text is empty.
template <typename Item, typename ToText>
void write_list(const Sink& sink, std::string_view key, const std::vector<Item>& items, ToText to_text) {
  sink(fmt::format(",\n\"{}\":[", key));
  std::string_view separator = "\n";
  for (const Item& item : items) {
    const std::string text = to_text(item);
    if (text.empty()) continue;
    sink(std::exchange(separator, ",\n"));
    sink(text);
  }
  sink("]");
}

}  // namespace

void write_json(const Snapshot& snapshot, const ExportOptions& /*options*/, const Sink& sink) {
  std::string head = describe_trace(snapshot).dump();
  head.pop_back();  // the closing brace, which follows the lists
  sink(head);
  StackWriter stacks(snapshot);
  write_list(sink, "processes", snapshot.processes, [](const Process& process) { return describe(process).dump(); });
  write_list(sink, "findings", snapshot.findings,
             [&](const Finding& finding) { return describe(finding, snapshot).dump(); });
  write_list(sink, "windows", snapshot.windows, [&](const Window& window) {
    std::string text = fmt::format(R"({{"pid":{},"process_id":{},"start_seconds":{},"end_seconds":{})",
                                   snapshot.process(window.process).pid, static_cast<std::uint32_t>(window.process),
                                   to_seconds(window.start), to_seconds(window.end));
    write_list([&](std::string_view part) { text += part; }, "stacks", window.stacks,
               [&](const Stack& stack) { return holds_memory(stack) ? stacks.text(stack) : ""; });
    return text + "}";
  });
  write_list(sink, "stacks", snapshot.stacks,
             [&](const Stack& stack) { return holds_memory(stack) ? stacks.text(stack) : ""; });
  sink("}\n");
}

}  // namespace livebytes
