#include "sources/bpf/count/finding_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/units.h"
#include "sources/bpf/plan/runtime_errors.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxFindings = 100;
// Making a first context can take many seconds.
constexpr Duration kTimeToRetry = std::chrono::seconds(30);

const ProbedFunction& row_at(const FindingContext& context, std::uint64_t row) {
  static const ProbedFunction unknown{.symbol = "?"};
  return row < context.functions.size() ? context.functions[row] : unknown;
}

class Describer {
 public:
  Describer(Finding& finding, const lb_finding_event& event, const FindingContext& context)
      : finding_(finding), event_(event), context_(context) {
    add_stack("at", event.at);
    add_stack("allocated", event.allocated);
    add_stack("freed", event.freed);
  }

  void runtime_error() {
    const std::string function = function_in(event_.function);
    finding_.code = event_.code;
    finding_.code_name = runtime_error_name(function, event_.code);
    finding_.message =
        fmt::format("{}{} failed with {}", function, event_.size == 0 ? "" : " of " + format_bytes(event_.size),
                    finding_.code_name.empty() ? fmt::format("code {}", event_.code)
                                               : fmt::format("{} ({})", finding_.code_name, event_.code));
    for (const lb_recent_call& call : event_.recent) {
      if (call.time_ns != 0)
        finding_.recent_calls.push_back(
            {function_in(call.function), call.status, Duration(call.time_ns) - context_.started});
    }
    std::sort(finding_.recent_calls.begin(), finding_.recent_calls.end(),
              [](const RuntimeCall& a, const RuntimeCall& b) { return a.time < b.time; });
  }

  void failed_allocation() {
    finding_.bytes = event_.size;
    finding_.message = fmt::format("{} of {} failed", function_in(event_.function), format_bytes(event_.size));
  }

  void fatal_signal() {
    finding_.code = event_.code;
    finding_.code_name = name_of_signal(static_cast<int>(event_.code));
    finding_.message = "killed by " + finding_.code_name;
    const lb_sender& sender = event_.sender;
    if (event_.has_address) {
      finding_.message += fmt::format(" at address {:#x}{}", event_.address, explain_address());
    } else if (event_.code == SIGPIPE && static_cast<int>(sender.pid) == context_.process.pid) {
      // The kernel sends it in the writer's own name.
      finding_.message += ", as it wrote to a closed pipe or socket";
    } else if (sender.known && static_cast<int>(sender.pid) == context_.process.pid) {
      finding_.message += ", which it raised itself";
    } else if (sender.known) {
      finding_.message += fmt::format(
          ", sent by {} ({}, uid {})", std::string_view(sender.comm, strnlen(sender.comm, sizeof(sender.comm))),
          sender.pid == 0 ? "outside this pid namespace" : fmt::format("pid {}", sender.pid), sender.uid);
    } else {
      finding_.message += ", from the kernel";
    }
  }

  void oom_kill() {
    finding_.bytes = context_.process.memory_limit_bytes;
    finding_.message = "killed by the kernel for lack of memory; " +
                       (finding_.bytes ? "its cgroup's limit is " + format_bytes(*finding_.bytes)
                                       : "no cgroup limit was found, so the machine ran out");
  }

  void double_free() {
    finding_.message = fmt::format("{} was given the block of {} at {:#x}, which had been freed already",
                                   function_in(event_.function), format_bytes(event_.size), event_.address);
  }

  void invalid_free() {
    finding_.message = fmt::format("{} was given {:#x}{}, which no allocator returned", function_in(event_.function),
                                   event_.address, explain_address());
  }

  void mismatched_free() {
    const bool between_allocators = event_.allocated.time_ns != 0;
    const std::string source = between_allocators
                                   ? "another allocator's " + function_in(event_.code & ((1 << LB_FAMILY_SHIFT) - 1))
                                   : "an allocator of another kind of memory";
    if (!between_allocators) explain_address();
    finding_.message =
        fmt::format("{} was given {:#x}, which came from {}", function_in(event_.function), event_.address, source);
  }

  void write_after_free() {
    finding_.message = fmt::format(
        "the block of {} at {:#x} was written to after it was freed; look for a pointer to it that outlived that free",
        format_bytes(event_.size), event_.address);
  }

 private:
  [[nodiscard]] std::string function_in(std::uint64_t row) const { return row_at(context_, row).symbol; }

  void add_stack(const char* name, const lb_moment& moment) {
    if (moment.time_ns == 0) return;
    const Frames* frames = context_.stack_at(moment.site).frames;
    finding_.stacks[name] = {frames ? *frames : Frames(),
                             moment.tid == 0 ? std::nullopt : std::optional(static_cast<int>(moment.tid)),
                             Duration(moment.time_ns) - context_.started};
  }

  // Also adds the block's stacks.
  std::string explain_address() {
    const auto near = context_.block_near(event_.address);
    if (!near) return "";
    add_stack("allocated", near->block.allocated);
    add_stack("freed", near->block.freed);
    const std::uint64_t end = near->start + near->block.size;
    const std::string place = event_.address < near->start ? format_bytes(near->start - event_.address) + " before"
                              : event_.address < end       ? format_bytes(event_.address - near->start) + " into"
                                                           : format_bytes(event_.address - end) + " past the end of";
    return fmt::format(", {} a {} block of {}", place, near->block.freed.time_ns != 0 ? "freed" : "live",
                       format_bytes(near->block.size));
  }

  Finding& finding_;
  const lb_finding_event& event_;
  const FindingContext& context_;
};

struct ReportedKind {
  lb_finding_kind reported;
  FindingKind kind;
  void (Describer::*describe)();
};

constexpr auto kReportedKinds = std::to_array<ReportedKind>({
    {LB_FINDING_RUNTIME_ERROR, FindingKind::kRuntimeError, &Describer::runtime_error},
    {LB_FINDING_FAILED_ALLOCATION, FindingKind::kFailedAllocation, &Describer::failed_allocation},
    {LB_FINDING_FATAL_SIGNAL, FindingKind::kFatalSignal, &Describer::fatal_signal},
    {LB_FINDING_OOM_KILL, FindingKind::kOomKill, &Describer::oom_kill},
    {LB_FINDING_DOUBLE_FREE, FindingKind::kDoubleFree, &Describer::double_free},
    {LB_FINDING_INVALID_FREE, FindingKind::kInvalidFree, &Describer::invalid_free},
    {LB_FINDING_MISMATCHED_FREE, FindingKind::kMismatchedFree, &Describer::mismatched_free},
    {LB_FINDING_WRITE_AFTER_FREE, FindingKind::kWriteAfterFree, &Describer::write_after_free},
});
static_assert(kReportedKinds.size() == LB_FINDING_KINDS &&
                  std::ranges::all_of(kReportedKinds,
                                      [](const ReportedKind& row) { return &row == &kReportedKinds.at(row.reported); }),
              "each kind that the probes report needs a row, in order");

// As a thread ends, glibc passes its cached blocks, and the cache itself, to free. Without symbols, any call from
// within libc could be that.
bool is_allocators_own_free(const Frames* frames) {
  if (!frames || frames->empty()) return true;
  const Frame& caller = *frames->front();
  if (caller.function.empty()) return is_in_libc(caller);
  return caller.function.starts_with("tcache_") || caller.function == "__malloc_arena_thread_freeres";
}

}  // namespace

void FindingLog::pass_to(ProcessId successor, const std::string& former_comm) {
  confirm_failures(Duration::max());
  for (Finding& finding : findings_) finding.owner = successor;
  for (; inherited_ < findings_.size(); ++inherited_)
    findings_[inherited_].message += " (in " + former_comm + ", before an exec)";
}

void FindingLog::add(const lb_finding_event& event, const FindingContext& context) {
  const bool is_bad_free = event.finding == LB_FINDING_DOUBLE_FREE || event.finding == LB_FINDING_INVALID_FREE;
  if (is_bad_free && is_allocators_own_free(context.stack_at(event.at.site).frames)) return;
  // A stale write is known by its block, whoever comes upon it.
  const std::uint32_t site = event.finding == LB_FINDING_WRITE_AFTER_FREE ? event.freed.site : event.at.site;
  const Place place(event.finding, event.finding == LB_FINDING_WRITE_AFTER_FREE ? 0 : event.function, event.code,
                    context.stack_at(site).hash);
  const bool is_runtime_error = event.finding == LB_FINDING_RUNTIME_ERROR;
  if (is_runtime_error) settle_unconfirmed(event, context);
  const ReportedKind& kind = kReportedKinds.at(event.finding);
  Finding finding{.kind = kind.kind, .owner = context.process.id};
  // Describing one can take a pass over every block.
  if (!places_.contains(place) && has_room_for(kind.kind)) (Describer(finding, event, context).*kind.describe)();
  if (is_runtime_error && may_be_retried(row_at(context, event.function).symbol, event.code)) {
    unconfirmed_[event.at.tid] = {place, std::move(finding), Duration(event.at.time_ns)};
  } else {
    list(place, std::move(finding), Duration(event.at.time_ns));
  }
}

bool FindingLog::has_room_for(FindingKind kind) const { return findings_.size() < kMaxFindings || is_death(kind); }

void FindingLog::list(const Place& place, Finding finding, Duration time) {
  if (const auto known = places_.find(place); known != places_.end()) {
    ++findings_[known->second].count;
    return;
  }
  if (!has_room_for(finding.kind)) {
    ++dropped_;
    return;
  }
  places_.emplace(place, findings_.size());
  findings_.push_back(std::move(finding));
  if (findings_.back().kind == FindingKind::kRuntimeError && time < first_failure_time_) mark_last_as_first(time);
}

// A failure that waited for a second try may be listed after a later one.
void FindingLog::mark_last_as_first(Duration time) {
  constexpr std::string_view kRemark = "; it is the first failure seen in this process";
  for (Finding& other : findings_) {
    if (std::exchange(other.first, false)) other.message.erase(other.message.rfind(kRemark), kRemark.size());
  }
  findings_.back().first = true;
  findings_.back().message += kRemark;
  first_failure_time_ = time;
}

void FindingLog::settle_unconfirmed(const lb_finding_event& next, const FindingContext& context) {
  const auto waiting = unconfirmed_.extract(next.at.tid);
  if (!waiting) return;
  const auto [kind, function, code, stack] = waiting.mapped().place;
  // The true failure may be that of making the context, or that of the second try.
  const bool was_retried = row_at(context, next.function).probe.operation == LB_OP_RETAIN_CONTEXT ||
                           (next.function == function && next.code != code);
  if (!was_retried) list(waiting.mapped().place, std::move(waiting.mapped().finding), waiting.mapped().time);
}

void FindingLog::note_success(std::uint32_t tid, std::uint32_t function) {
  const auto waiting = unconfirmed_.find(tid);
  if (waiting != unconfirmed_.end() && std::get<1>(waiting->second.place) == function) unconfirmed_.erase(waiting);
}

void FindingLog::confirm_failures(Duration now) {
  for (auto next = unconfirmed_.begin(); next != unconfirmed_.end();) {
    if (next->second.time > now - kTimeToRetry) {
      ++next;
      continue;
    }
    list(next->second.place, std::move(next->second.finding), next->second.time);
    next = unconfirmed_.erase(next);
  }
}

}  // namespace livebytes
