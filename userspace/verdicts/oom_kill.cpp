#include "verdicts/oom_kill.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "verdicts/lines.h"
#include "verdicts/stack_signs.h"
#include "verdicts/wording.h"

namespace livebytes {
namespace {

struct Holding {
  std::string line;
  std::uint64_t bytes = 0;
  const Stack* row = nullptr;
};

// The line with most by that measure, among the host's blocks and mappings.
Holding most_by_line(const Subject& subject, const std::function<std::uint64_t(const Stack&)>& bytes_of) {
  std::map<std::tuple<int, std::string>, Holding> lines;
  for (const Stack* row : subject.rows) {
    const std::uint64_t bytes = bytes_of(*row);
    if (bytes == 0 || row->view->counts_pages || row->view->outside_rss || is_on_device(*row)) continue;
    // A mapping may be mostly unused.
    const bool is_unused = row->view == View::kMapped && subject.process->account[AccountPart::kMappings] < bytes / 2;
    if (is_unused || refills_a_pool(*row, subject.names) || starts_a_thread(*row->frames)) continue;
    std::string name = *subject.named(*row).line;
    Holding& holding = lines[{row->view->growth_rank, name}];
    holding = {std::move(name), holding.bytes + bytes, holding.row ? holding.row : row};
  }
  if (lines.empty()) return {};
  return std::ranges::max_element(lines, {}, [](const auto& entry) { return entry.second.bytes; })->second;
}

// As the tables stood at the kill, against the snapshot before it.
Holding last_gain(const Subject& subject) {
  const Course& course = subject.course;
  std::unordered_map<StackId, std::uint64_t> before;
  for (const History::Series* series : subject.series)
    before[series->stack.id] = course.size() == 0 ? 0 : series->bytes_at(course.point_at(course.size() - 1));
  return most_by_line(subject,
                      [&](const Stack& row) { return row.live_bytes - std::min(row.live_bytes, before[row.id]); });
}

void tell_largest(const Subject& subject, const OomScene& scene, std::uint64_t scale, Finding& kill) {
  if (scene.cgroup) {
    const Charge& parts = scene.cgroup->parts;
    const ChargePart part = std::ranges::max(std::array{ChargePart::kShared, ChargePart::kKernel, ChargePart::kSocket},
                                             {}, [&](ChargePart other) { return parts[other]; });
    if (parts[part] > std::max(parts[ChargePart::kAnonymous], scale / 3)) {
      kill.part = info_of(part).name;
      kill.message += fmt::format(". Largest: the cgroup's {}, at {}", info_of(part).words, format_bytes(parts[part]));
      return;
    }
  }
  const Holding most = most_by_line(subject, [](const Stack& row) { return row.live_bytes; });
  const std::string who = subject.owner == kill.owner ? "this process" : title_of(*scene.largest);
  const std::uint64_t managed = scene.largest->account[AccountPart::kManagedHeap];
  if (scene.largest->managed &&
      managed >= std::max(scale / 3, most.row && most.row->view != View::kGo ? most.bytes : 0)) {
    kill.message += fmt::format(". Largest: {}'s heap, with {} in {}", info_of(scene.largest->managed->runtime).title,
                                format_bytes(managed), who);
    if (most.row && most.row->view == View::kGo)
      kill.message += fmt::format(", of which {} holds {}", most.line, format_bytes(most.bytes));
  } else if (most.row && most.bytes >= scale / 5) {
    kill.message += fmt::format(". Largest: {}, with {} in {}", most.line, format_bytes(most.bytes), who);
    kill.stacks["largest"] = {*most.row->frames};
  } else {
    kill.message += fmt::format(
        ". Largest of what was traced: {}, last seen with an RSS of {}, of which no line is known to hold much", who,
        format_bytes(scene.largest->rss_bytes));
  }
}

void tell_growth(const Subject& subject, const OomScene& scene, std::uint64_t scale, Finding& kill) {
  if (const Finding* growth = scene.growth) {
    const auto at = growth->stacks.find("allocated");
    std::string what = fmt::format("{} memory", growth->part);
    std::ranges::replace(what, '_', ' ');
    if (at != growth->stacks.end()) {
      what = line_name({.frames = std::make_shared<Frames>(at->second.frames)}, subject.names);
      kill.stacks["grew"] = at->second;
    }
    const std::string where = !scene.growing                           ? " of the cgroup"
                              : Owner(scene.growing->id) == kill.owner ? ""
                                                                       : " in " + title_of(*scene.growing);
    kill.message +=
        fmt::format(". Growing: {}{}, by {}", what, where, format_rate(growth->bytes_per_second.value_or(0)));
  }
  const Holding sudden = last_gain(subject);
  if (sudden.row == nullptr || sudden.bytes < scale / 3) return;
  kill.message += fmt::format(". Since the last snapshot: {} took {}", sudden.line, format_bytes(sudden.bytes));
  kill.stacks["grew"] = {*sudden.row->frames};
}

}  // namespace

void explain_oom_kill(const Subject& subject, const OomScene& scene, Finding& kill) {
  const std::uint64_t scale = kill.bytes.value_or(scene.largest->rss_bytes);
  tell_largest(subject, scene, scale, kill);
  tell_growth(subject, scene, scale, kill);
}

}  // namespace livebytes
