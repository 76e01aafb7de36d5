#include "exporters/terminal/next_command.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/finding_topics.h"
#include "model/names.h"

namespace livebytes {
namespace {

struct NextCommand {
  std::string command;
  std::string_view purpose;
};

// A target chooses the names of its files, functions and cgroup, and must not choose what root's shell runs.
std::string shell_word(std::string_view bytes) {
  std::string text = printable(bytes);
  if (!text.empty() &&
      lowercase(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-./:") == std::string::npos)
    return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return quoted + "'";
}

// What --match takes to find the stacks of the finding's line. Empty if it has none.
std::string pattern_for(const Finding& finding) {
  constexpr std::size_t kLongest = 60;
  const Frames* frames = allocating_frames(finding);
  const FrameRef* frame = frames ? FrameNames().blamed_frame(*frames) : nullptr;
  if (frame == nullptr) return "";
  const std::string pattern = (*frame)->file.empty() ? (*frame)->function : source_place(**frame);
  return pattern.size() <= kLongest && pattern == printable(pattern) && !contains(pattern, "\\") ? pattern : "";
}

NextCommand for_cgroup(const Finding& finding, const Cgroup& cgroup) {
  const std::string target = cgroup.path == "/" ? "--all" : "--cgroup " + shell_word(cgroup.path);
  if (is_of_part(finding, ChargePart::kAnonymous))
    return {"livebytes trace " + target + " --max-overhead 2%", "which of all its processes grow"};
  if (is_of_part(finding, ChargePart::kShared))
    return {"livebytes inspect " + target + " --plain", "the shared files, and who has them open"};
  if (is_of_part(finding, ChargePart::kSocket)) return {"ss -tmp", "the sockets whose queues are full"};
  const std::string view = shell_word(name_of(finding.view.value_or(View::kKernel)));
  return {fmt::format("livebytes trace {} --view {} --plain", target, view), "the stacks that make it"};
}

class Advisor {
 public:
  Advisor(const Finding& finding, const Snapshot& snapshot, const Process& process,
          const std::vector<std::string>& recordings)
      : finding_(finding), snapshot_(snapshot), process_(process), recordings_(recordings) {}

  [[nodiscard]] NextCommand advise() const {
    const FindingKind kind = finding_.kind;
    if (kind == FindingKind::kGrowth || kind == FindingKind::kUnreachable)
      return finding_.view && !pattern_for(finding_).empty() ? for_a_line() : for_no_line();
    if (kind == FindingKind::kRetention && !process_.exit)
      return {inspect(" --by size"), "the blocks that pin its pages"};
    if (kind == FindingKind::kRetention || kind == FindingKind::kOomKill || kind == FindingKind::kFailedAllocation) {
      return recordings_.empty() ? NextCommand{record(""), "to read with report --at peak"}
                                 : NextCommand{report("--at peak"), "what it held at its most"};
    }
    if (kind == FindingKind::kCopyOnWrite)
      return whole_stacks("--view resident ", "the stacks that write to the pages");
    const bool has_misuse = std::ranges::any_of(snapshot_.findings, [&](const Finding& other) {
      return other.owner == finding_.owner && is_misuse(other.kind);
    });
    const bool needs_check = kind != FindingKind::kRuntimeError;
    if ((kind == FindingKind::kHeapCorruption || kind == FindingKind::kFatalSignal) && !has_misuse)
      return {trace("--check"), "any bad free, or write after a free, that comes first"};
    return whole_stacks(needs_check && recordings_.empty() ? "--check " : "", "every frame of its stacks");
  }

 private:
  // One that has ended must be run again.
  [[nodiscard]] std::string trace(std::string_view flags) const {
    return process_.exit ? fmt::format("livebytes trace {} -- PROGRAM", flags)
                         : fmt::format("livebytes trace -p {} {}", process_.pid, flags);
  }
  // A recording is never written over, so each process gets a name of its own.
  [[nodiscard]] std::string record(std::string_view flags) const {
    return trace(fmt::format("{}-o trace-{}.db", flags, process_.pid));
  }
  [[nodiscard]] std::string inspect(std::string_view flags = "") const {
    return fmt::format("livebytes inspect -p {}{}", process_.pid, flags);
  }
  [[nodiscard]] std::string report(std::string_view flags) const {
    std::string paths;
    for (const std::string& path : recordings_) paths += " " + shell_word(path.starts_with('-') ? "./" + path : path);
    return fmt::format("livebytes report{} -p {} {}", paths, process_.pid, flags);
  }
  [[nodiscard]] NextCommand whole_stacks(const std::string& flags, std::string_view purpose) const {
    return {recordings_.empty() ? trace(flags + "--all-frames") : report(flags + "--all-frames"), purpose};
  }

  [[nodiscard]] NextCommand for_a_line() const {
    const View view = finding_.view.value_or(View::kHeap);
    if (!recordings_.empty()) {
      return {report(fmt::format("--view {} --match {} --plain", shell_word(name_of(view)),
                                 shell_word(pattern_for(finding_)))),
              "its stacks"};
    }
    const bool is_in_heap = view == View::kHeap || view == View::kInferred || view == View::kPython;
    if (is_in_heap && !process_.exit && finding_.kind == FindingKind::kGrowth)
      return {inspect(), "what holds the blocks"};
    return {trace(fmt::format("--view {} -o stacks.html", shell_word(name_of(view->from_census ? View::kHeap : view)))),
            "its stacks"};
  }

  [[nodiscard]] NextCommand for_no_line() const {
    const std::string& part = finding_.part;
    if (part == kDevicePart) return {trace("--view tensor,device"), "who holds the device's blocks"};
    if (is_of_address_space(finding_)) return {trace("--view mapped,mappings"), "who maps it"};
    if (is_of_part(finding_, ChargePart::kKernel)) return {trace("--view kernel"), "who makes the kernel's blocks"};
    if (process_.managed && !process_.exit) {
      const RuntimeInfo& runtime = info_of(process_.managed->runtime);
      if (part == kManagedHeapPart || (part == runtime.side_name && !part.empty())) {
        return {
            fmt::format(fmt::runtime(part == kManagedHeapPart ? runtime.command : runtime.side_command), process_.pid),
            "the runtime's own account"};
      }
    }
    if (process_.exit) return {record(""), "every block from its start"};
    if (is_of_part(finding_, ChargePart::kShared)) return {inspect(" --plain"), "the shared files that it has open"};
    if (finding_.type.empty() && finding_.holder.empty() && finding_.kind == FindingKind::kGrowth)
      return {inspect(), "what is in its heap, and what holds it"};
    return {record("--duration 1m "), "the lines that make them, at a cost"};
  }

  const Finding& finding_;
  const Snapshot& snapshot_;
  const Process& process_;
  const std::vector<std::string>& recordings_;
};

}  // namespace

void add_next_command(Page& page, const Finding& finding, const Snapshot& snapshot) {
  const Process* process = snapshot.process_of(finding.owner);
  const NextCommand next = process ? Advisor(finding, snapshot, *process, page.options().recordings).advise()
                                   : for_cgroup(finding, *snapshot.cgroup_of(finding.owner));
  page.add_command({{"  next: ", kDim}, {next.command, kGreen}}, std::string(next.purpose));
}

}  // namespace livebytes
