#include "verdicts/runtime_blocks.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/finding_topics.h"
#include "verdicts/causes.h"
#include "verdicts/managed_growth.h"
#include "verdicts/wording.h"

namespace livebytes {
namespace {

// Whether the stack's blame falls on the runtime, its library, or generated code that has no name.
bool hides_its_caller(const Frames& frames, FrameNames& names) {
  const FrameRef* blamed = names.blamed_frame(frames);
  if (blamed == nullptr) return true;
  const Frame& frame = **blamed;
  if (frame.language == Language::kGo) return frame.function.starts_with("runtime.");
  // A compiler may have inlined the program's functions into the library's.
  const bool is_runtimes_library = authorship_of(frame) != Authorship::kUser && !contains(frame.file, "/node_modules/");
  if (is_managed(frame))
    return frame.function.empty() || frame.function == kInterpretedFrame ||
           (is_runtimes_library && frame.language != Language::kPython);
  const auto is_runtimes = [](const Frame& other) {
    return !other.module || authorship_of(other) == Authorship::kInterpreter;
  };
  // As zlib does for a Deflater.
  const bool works_for_the_runtime =
      authorship_of(frame) == Authorship::kFramework &&
      std::ranges::any_of(frames, [&](const FrameRef& other) { return is_runtimes(*other); });
  return is_runtimes(frame) || works_for_the_runtime;
}

std::string step_to_name_the_caller(const RuntimeInfo& runtime) {
  if (runtime.value == Runtime::kGo) return std::string(runtime.native_next_step);
  return runtime.value == Runtime::kJvm
             ? fmt::format(
                   "To see the caller, {}; -XX:CompileCommand=dontinline,PACKAGE.*::* shows one that is inlined",
                   kJavaFramesRemedy)
             : fmt::format("To see the caller, {} --no-turbo-inlining", kJavaScriptFramesRemedy);
}

// Each time that code is compiled again, its blocks go to a new stack, so no one line need rise for long.
const Cause* cause_of_recent_blocks(const Subject& subject, double per_second) {
  const Course& course = subject.course;
  const std::size_t first = course.size() - kFewestSamples;
  const double seconds = course.seconds_since(first);
  std::map<const Cause*, double> gains;
  for (const Line& line : lines_of(subject, first, [](View view) { return view == View::kHeap; })) {
    if (!line.hidden)
      gains[find_cause(Symptom::kGrowth, *line.leading_row(course, first).frames)] +=
          line.live_bytes() - line.samples[first].bytes;
  }
  const auto found = std::ranges::find_if(
      gains, [&](const auto& entry) { return entry.first && entry.second > per_second * seconds / 2; });
  return found == gains.end() ? nullptr : found->first;
}

}  // namespace

void spare_the_runtime(const Subject& subject, std::vector<Finding>& findings) {
  const Process& process = *subject.process;
  const RuntimeInfo& runtime = info_of(process.managed->runtime);
  Finding merged{.kind = FindingKind::kGrowth,
                 .owner = subject.owner,
                 .basis = Basis::kUnattributed,
                 .part = std::string(info_of(ChargePart::kAnonymous).name),
                 .bytes = process.managed->levels.native_bytes};
  const Cause* cause = nullptr;
  std::erase_if(findings, [&](const Finding& finding) {
    const Frames* frames = allocating_frames(finding);
    const Cause* shown = nullptr;
    if (frames == nullptr) {
      if (finding.part == merged.part) shown = cause_of_recent_blocks(subject, finding.bytes_per_second.value_or(0));
      if (!shown) return false;
    } else {
      const View view = finding.view.value_or(View::kHeap);
      const bool is_native =
          view != View::kGo && view != View::kPinned && !view->outside_rss && finding.part != kDevicePart;
      if (!is_native || !hides_its_caller(*frames, subject.names)) return false;
      shown = find_cause(Symptom::kGrowth, *frames);
    }
    // With no total to show it, this is the runtime warming up.
    if (!shown && !finding.share) return true;
    if (!cause) cause = shown;
    if (finding.share) merged.share = merged.share.value_or(0) + *finding.share;
    merged.bytes_per_second = merged.bytes_per_second.value_or(0) + finding.bytes_per_second.value_or(0);
    return true;
  });
  if (!merged.bytes_per_second) return;
  merged.message = fmt::format("its native memory keeps growing, by {}, in blocks that {} allocates; no line is known",
                               format_rate(*merged.bytes_per_second), runtime.title);
  tell_cause(cause, merged);
  merged.message +=
      tell_next_step(cause ? step_to_name_the_caller(runtime) : std::string(runtime.native_next_step), process);
  findings.push_back(std::move(merged));
}

}  // namespace livebytes
