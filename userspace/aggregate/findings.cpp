#include "aggregate/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "plan/runtime_errors.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxFindings = 100;

std::string function_name(std::uint32_t row, const FindingContext& context) {
  return row < context.functions.size() ? context.functions[row].symbol : "?";
}

void add_stack(Finding& finding, const char* name, const lb_moment& moment, const FindingContext& context) {
  if (moment.time_ns == 0) return;
  finding.stacks[name] = {context.frames_of(moment.site),
                          moment.tid == 0 ? std::nullopt : std::optional(static_cast<int>(moment.tid)),
                          Duration(moment.time_ns) - context.started};
}

void describe_runtime_error(Finding& finding, const lb_finding_event& event, const FindingContext& context) {
  const std::string function = function_name(event.function, context);
  finding.kind = "runtime_error";
  finding.code = event.code;
  finding.code_name = runtime_error_name(function, event.code);
  finding.message =
      fmt::format("{}{} failed with {} {}{}", function, event.size == 0 ? "" : " of " + format_bytes(event.size),
                  finding.code_name.empty() ? "code" : finding.code_name,
                  finding.code_name.empty() ? std::to_string(event.code) : fmt::format("({})", event.code),
                  finding.first ? "; it is the first failure seen in this process" : "");
  for (const lb_recent_call& call : event.recent) {
    if (call.time_ns == 0) continue;
    finding.recent_calls.push_back(
        {function_name(call.function, context), call.status, Duration(call.time_ns) - context.started});
  }
  std::sort(finding.recent_calls.begin(), finding.recent_calls.end(),
            [](const RuntimeCall& a, const RuntimeCall& b) { return a.time < b.time; });
}

}  // namespace

void FindingLog::add(ProcessId process, const lb_finding_event& event, const FindingContext& context) {
  const std::tuple key(event.finding, event.function, event.code, event.at.site);
  if (const auto known = places_.find(key); known != places_.end()) {
    ++findings_[known->second].count;
    return;
  }
  if (findings_.size() >= kMaxFindings) {
    ++dropped_;
    return;
  }
  places_.emplace(key, findings_.size());
  Finding& finding = findings_.emplace_back(Finding{.process = process});
  add_stack(finding, "at", event.at, context);
  finding.first = !std::exchange(has_runtime_error_, true);
  describe_runtime_error(finding, event, context);
}

}  // namespace livebytes
