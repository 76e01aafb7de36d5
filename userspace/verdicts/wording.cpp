#include "verdicts/wording.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "model/finding_topics.h"
#include "verdicts/causes.h"
#include "verdicts/managed_growth.h"

namespace livebytes {
namespace {

std::uint64_t whole_bytes(double bytes) { return static_cast<std::uint64_t>(std::clamp(bytes, 0.0, 1e18)); }

struct Part {
  std::string_view name;
  std::string_view words;
};

Part part_of(const Subject& subject, Level level) {
  if (level == Level::kAnonymous && subject.process && subject.process->managed)
    return {info_of(ChargePart::kAnonymous).name, "native memory"};
  if (level == Level::kAddressSpace) return {kAddressSpacePart, "address space"};
  const ChargePartInfo& part = info_of(level == Level::kShared   ? ChargePart::kShared
                                       : level == Level::kKernel ? ChargePart::kKernel
                                       : level == Level::kSocket ? ChargePart::kSocket
                                                                 : ChargePart::kAnonymous);
  return {part.name, part.words};
}

std::string pace_of(const Finding& finding) {
  return format_rate(finding.bytes_per_second.value_or(0)) +
         (finding.bytes_per_step ? " and " + format_bytes(whole_bytes(*finding.bytes_per_step)) + " a step" : "");
}

Finding finding_for(const Subject& subject, const Culprit& culprit, const Stack& row) {
  Finding finding{.kind = FindingKind::kGrowth,
                  .owner = subject.owner,
                  .basis = culprit.basis,
                  .share = culprit.share,
                  .view = culprit.line->view,
                  .bytes = whole_bytes(culprit.line->live_bytes()),
                  .bytes_per_second = culprit.per_second};
  finding.stacks["allocated"] = {*row.frames};
  return finding;
}

// For a row of the objects view.
std::string name_blocks(const Stack& row) {
  const std::string_view type = type_in(*row.frames);
  const std::string what = describe_blocks(type, holder_in(*row.frames));
  return (reach_of(row) == Reach::kUnreachable ? "unreachable " : "") +
         (type.empty() ? printable(label_value(row.labels, kSizeLabel)) + " " + what : what);
}

// Before the censuses have a rate: the largest inferred row of a line, if its holder has nearly all of the line's
// blocks.
const Stack* main_row_of_line(const Subject& subject, const std::string& name) {
  const Stack* largest = nullptr;
  std::uint64_t total = 0;
  std::map<std::string, std::uint64_t> by_holder;
  for (const Stack* row : subject.rows) {
    if (!row->evidence || row->evidence->observed_blocks < 2 || *subject.named(*row).line != name) continue;
    total += row->live_bytes;
    by_holder[row->evidence->holder] += row->live_bytes;
    if (!largest || row->live_bytes > largest->live_bytes) largest = row;
  }
  return largest && by_holder.at(largest->evidence->holder) > total / 4 * 3 ? largest : nullptr;
}

double bytes_inferred_at(const Subject& subject, const std::string& name) {
  double bytes = 0;
  for (const Stack* row : subject.rows) {
    if (row->evidence && *subject.named(*row).line == name) bytes += static_cast<double>(row->live_bytes);
  }
  return bytes;
}

// What the censuses add to a line that the probes have measured.
void tell_holder(const Subject& subject, const Line& measured, Finding& finding) {
  const bool has_host_tensors = measured.view == View::kTensor && !measured.on_device;
  if (measured.view != View::kHeap && !has_host_tensors) return;
  const HeapGrowth heap(subject);
  const auto line = std::ranges::find(heap.lines(), measured.name, &InferredLine::name);
  const Stack* row = line == heap.lines().end() ? main_row_of_line(subject, measured.name) : line->row;
  if (row == nullptr) return;
  // Where the tensors' buffers are not malloc's, the census has only the line's other blocks.
  if (has_host_tensors && bytes_inferred_at(subject, measured.name) < measured.live_bytes() / 2) return;
  finding.type = row->evidence->type;
  finding.holder = row->evidence->holder;
  if (!finding.holder.empty()) finding.message += "; they are " + describe_blocks(finding.type, finding.holder);
}

// Where the growth is, as far as that is known, and what to do next.
std::string explain(const Subject& subject, Level level, const Attribution& attribution) {
  const Process& process = *subject.process;
  if (level == Level::kShared)
    return fmt::format("no line is known to make it. Look for what gains in /proc/{}/maps, /dev/shm and ipcs -m",
                       process.pid);
  const bool is_in_no_block =
      attribution.obstacle == Obstacle::kOutsideBlocks || attribution.obstacle == Obstacle::kNoTable;
  if (process.managed && is_in_no_block) {
    const RuntimeInfo& runtime = info_of(process.managed->runtime);
    return fmt::format("it is outside {}'s heap, and no line is known{}", runtime.title,
                       tell_next_step(runtime.native_next_step, process));
  }
  switch (attribution.obstacle) {
    case Obstacle::kSmallObjects:
      return fmt::format(
          "it is in {}, whose lines are not known. Run livebytes trace -p {} --max-overhead 20% for a minute, "
          "or see every line with --view python, which is far slower",
          attribution.blocks ? name_blocks(*attribution.blocks) : "CPython's small objects", process.pid);
    case Obstacle::kRuntime:
      return fmt::format(
          "it is in memory that {} manages, where a heap that is still warming up grows too. Use its own heap profiler",
          attribution.runtime);
    case Obstacle::kWindows:
      return fmt::format(
          "it allocates too often to be probed all the time, so no line is known. Run livebytes trace -p {} for a "
          "minute",
          process.pid);
    case Obstacle::kTurnover:
      return "its tables are also filling with blocks that replace older ones, so no line is known. Go on tracing "
             "until they have, or launch it with livebytes trace";
    case Obstacle::kSpread:
      return "it is spread over many lines, none of which has a fair share. Record it with -o FILE.db, and run "
             "livebytes diff on two moments";
    case Obstacle::kBetweenBlocks:
      return !attribution.names_a_line()
                 ? "it seems to be in the heap, but no line's live blocks grow with it. If it is fragmentation, "
                   "another allocator or a lower MALLOC_MMAP_THRESHOLD_ will show that"
                 : "it seems to be in the heap, where leaked blocks also pin the gaps between them. Mend the named "
                   "line first";
    case Obstacle::kOutsideBlocks:
      return fmt::format("no line's live blocks grow with it. The {} view shows who {}",
                         level == Level::kAddressSpace ? "mapped" : "resident",
                         level == Level::kAddressSpace ? "maps it" : "first touches it, who need not be who keeps it");
    case Obstacle::kUnlabelled:
      return fmt::format(
          "it is in {}, but no one line is known to make them. Run livebytes trace -p {} for a minute, which slows it",
          name_blocks(*attribution.blocks), process.pid);
    case Obstacle::kNoTable:
      break;
  }
  return "its heap is not traced, so no line is known. Trace the heap view, or see this process's warnings";
}

}  // namespace

std::string format_rate(double per_second, const char* a_second, const char* an_hour) {
  // A slow leak would read as "0 B a second".
  constexpr double kHour = 3600;
  return per_second < 100 ? format_bytes(whole_bytes(per_second * kHour)) + an_hour
                          : format_bytes(whole_bytes(per_second)) + a_second;
}

std::string format_share(double share) { return fmt::format("{:.0f}%", 100 * std::min(share, 1.0)); }

std::string tell_label(const Stack& row) {
  for (const auto& [name, lead] : {std::pair{kFileLabel, ", in "}, {kCacheLabel, ", mostly in "}}) {
    if (row.labels.contains(name)) return lead + printable(label_value(row.labels, name));
  }
  return "";
}

Finding describe_culprit(const Subject& subject, const Culprit& culprit, std::optional<Level> level) {
  const Line& line = *culprit.line;
  const Stack& row = culprit.lasting ? *culprit.lasting->row : line.leading_row(subject.course, culprit.first);
  Finding finding = finding_for(subject, culprit, row);
  finding.part = level ? part_of(subject, *level).name : line.on_device ? kDevicePart : "";
  // These two views are named after their parts.
  if (!level && (line.view == View::kShared || line.view == View::kKernel)) finding.part = name_of(line.view);
  finding.bytes_per_step = per_step(Samples(line.samples).subspan(culprit.first), culprit.per_second);

  std::string& message = finding.message;
  message = fmt::format("{} keeps growing, by {}{}", line_name(row, subject.names), line.is_estimated() ? "about " : "",
                        pace_of(finding));
  message += line.view == View::kResident ? ", in pages that it is the first to touch"
                                          : fmt::format(", in the {} view", name_of(line.view));
  if (const std::string callee = subject.names.callee(*row.frames); !callee.empty()) message += ", through " + callee;
  message += tell_label(row);
  if (level && culprit.share) {
    message +=
        fmt::format("; that is {} of the growth in {}{}", format_share(*culprit.share), part_of(subject, *level).words,
                    level == Level::kAddressSpace ? ", little of which is in use" : "");
  }
  if (culprit.lasting) {
    message += fmt::format(", and its blocks outlasted {} of the last {} windows", culprit.lasting->windows,
                           subject.windows.size());
  } else if (culprit.basis == Basis::kInferred && line.view != View::kResident) {
    message += level ? ", allowing for blocks that only replace ones from before the trace"
                     : ", unless these only replace blocks from before the trace";
  }
  tell_holder(subject, line, finding);
  tell_cause(find_cause(Symptom::kGrowth, *row.frames), finding);
  return finding;
}

Finding describe_inferred(const Subject& subject, const InferredCulprit& culprit, const Trend& trend) {
  const InferredLine& line = culprit.line;
  const Stack& row = *line.row;
  const Part part = part_of(subject, Level::kAnonymous);
  Finding finding{.kind = FindingKind::kGrowth,
                  .owner = subject.owner,
                  .stacks = {{"allocated", {*row.frames}}},
                  .basis = Basis::kInferred,
                  .part = std::string(part.name),
                  .share = culprit.share,
                  .view = View::kInferred,
                  .bytes = line.live_bytes,
                  .bytes_per_second = line.per_second,
                  .type = row.evidence->type,
                  .holder = row.evidence->holder};
  if (const auto bytes =
          per_step(Samples(subject.course.lows(Level::kAnonymous)).subspan(trend.first), trend.per_second))
    finding.bytes_per_step = *bytes * culprit.share;
  const std::string callee = subject.names.callee(*row.frames);
  const bool is_lost = row.reach.unreachable_count != 0 && finding.holder.empty();
  const char* comma = finding.type.empty() && finding.holder.empty() ? "" : ",";
  finding.message = fmt::format(
      "{0}{1}{2} made at {3}{4}{2} grow{5} by about {6} and explain{5} {7} of the growth in {8}; that rests on {9}",
      is_lost ? "unreachable " : "", describe_blocks(finding.type, finding.holder), comma, line.name,
      callee.empty() ? "" : " through " + callee, finding.type.empty() ? "" : "s", pace_of(finding),
      format_share(culprit.share), part.words, counted(line.observed_blocks, "observed block"));
  tell_cause(find_cause(Symptom::kGrowth, *row.frames), finding);
  return finding;
}

Finding describe_unattributed(const Subject& subject, const Growth& growth, const Attribution& attribution) {
  const std::vector<Sample> lows = subject.course.lows(growth.level);
  Finding finding{.kind = FindingKind::kGrowth,
                  .owner = subject.owner,
                  .basis = Basis::kUnattributed,
                  .part = std::string(part_of(subject, growth.level).name),
                  .share = attribution.unexplained,
                  .bytes = whole_bytes(lows.back().bytes),
                  .bytes_per_second = growth.trend.per_second * attribution.unexplained};
  if (const auto bytes = per_step(Samples(lows).subspan(growth.trend.first), growth.trend.per_second))
    finding.bytes_per_step = *bytes * attribution.unexplained;
  finding.message = fmt::format("its {} keeps growing, by {}{}{}; {}", part_of(subject, growth.level).words,
                                attribution.names_a_line() ? "a further " : "", pace_of(finding),
                                growth.level == Level::kAddressSpace ? ", though little of it is in use" : "",
                                explain(subject, growth.level, attribution));
  if (attribution.obstacle == Obstacle::kUnlabelled) {
    finding.type = type_in(*attribution.blocks->frames);
    finding.holder = holder_in(*attribution.blocks->frames);
  }
  return finding;
}

Finding describe_thread_stacks(const Subject& subject, const Culprit& culprit, bool threads_have_ended) {
  const Stack& row = culprit.line->leading_row(subject.course, culprit.first);
  Finding finding = finding_for(subject, culprit, row);
  finding.part = kAddressSpacePart;
  finding.message = fmt::format("{} keeps growing, by {} of address space, in the stacks of threads that it starts{}",
                                culprit.line->name, pace_of(finding), threads_have_ended ? "" : ", which still run");
  if (threads_have_ended) tell_cause(find_cause(Symptom::kStacksOfEndedThreads, *row.frames), finding);
  return finding;
}

Finding describe_unattributed_device(const Subject& subject, const Trend& trend) {
  return {
      .kind = FindingKind::kGrowth,
      .owner = subject.owner,
      .message = fmt::format("its device memory keeps growing, by {}; no line is known to keep it. The tensor view of "
                             "livebytes trace shows who holds a caching allocator's blocks",
                             format_rate(trend.per_second)),
      .basis = Basis::kUnattributed,
      .part = kDevicePart,
      .share = 1,
      .view = View::kDevice,
      .bytes_per_second = trend.per_second};
}

}  // namespace livebytes
