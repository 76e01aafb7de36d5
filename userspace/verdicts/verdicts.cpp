#include "verdicts/verdicts.h"

#include <algorithm>

#include "model/finding_topics.h"
#include "verdicts/cgroup_growth.h"
#include "verdicts/idle_memory.h"
#include "verdicts/lost_blocks.h"
#include "verdicts/oom_kill.h"
#include "verdicts/process_growth.h"
#include "verdicts/wording.h"

namespace livebytes {
namespace {

// The history and the snapshot, sorted by owner.
class Subjects {
 public:
  Subjects(const History& history, const Snapshot& snapshot, LineNames& line_names, HiddenRows is_hidden = {})
      : is_hidden_(std::move(is_hidden)),
        line_names_(line_names),
        misses_kernel_frees_(snapshot.misses_kernel_frees()) {
    for (const auto& [id, series] : history.series()) series_[series.stack.owner].push_back(&series);
    for (const Stack& row : snapshot.stacks) rows_[row.owner].push_back(&row);
    for (const Process& process : snapshot.processes) {
      const auto windows = history.windows().find(process.id);
      add(process.id, &process, Course(history, process.id, levels_of(process)),
          windows == history.windows().end() ? std::span<const Window>() : windows->second);
    }
    for (const Cgroup& cgroup : snapshot.cgroups)
      add(cgroup.id, nullptr, Course(history, cgroup.id, levels_of(cgroup)), {});
  }
  Subjects(const Subjects&) = delete;
  Subjects& operator=(const Subjects&) = delete;

  const Subject& operator[](const Owner& owner) const { return subjects_.at(owner); }

 private:
  void add(Owner owner, const Process* process, Course course, std::span<const Window> windows) {
    subjects_.emplace(owner, Subject{owner, process, std::move(course), series_[owner], rows_[owner], windows,
                                     is_hidden_, names_, line_names_, misses_kernel_frees_});
  }

  const HiddenRows is_hidden_;
  FrameNames names_;
  LineNames& line_names_;
  const bool misses_kernel_frees_;
  std::unordered_map<Owner, std::vector<const History::Series*>> series_;
  std::unordered_map<Owner, std::vector<const Stack*>> rows_;
  std::unordered_map<Owner, Subject> subjects_;
};

struct Ending {
  bool is_over = false;
  std::optional<Duration> since;
};

// How many samples there were at each moment at which a shutdown may have begun.
std::vector<std::size_t> starts_of_shutdown(const Ending& ending, const Course& course) {
  std::vector<std::size_t> counts;
  if (ending.is_over && course.size() != 0) {
    // The low of its last interval, and of those in which it freed what it had, say nothing of its work.
    const std::vector<Sample> lows = course.lows(Level::kAnonymous);
    std::size_t count = course.size() - 1;
    while (count > 1 && lows[count - 1].bytes < lows[count - 2].bytes) --count;
    counts.push_back(count);
  }
  if (ending.since) {
    const std::size_t count = course.count_until(*ending.since);
    counts.push_back(count);
    if (count != 0) counts.push_back(count - 1);
  }
  return counts;
}

// A program that is shutting down stops growing, which does not mend its leak.
std::vector<Finding> through_shutdown(const Subject& subject, const Ending& ending,
                                      const std::function<std::vector<Finding>(const Subject&)>& rule) {
  std::vector<Finding> findings = rule(subject);
  for (const std::size_t count : starts_of_shutdown(ending, subject.course)) {
    if (!findings.empty()) break;
    Subject earlier = subject;
    earlier.course = subject.course.first(count);
    findings = rule(earlier);
  }
  return findings;
}

Ending ending_of(const Cgroup& cgroup, Members members) {
  Ending ending{cgroup.ended};
  for (const Subject* member : members) {
    if (!member->process->exit || cgroup.ended) ending.since = std::max(ending.since, member->process->ending_since);
  }
  return ending;
}

std::vector<Finding> judge_process(const Subjects& subjects, const Snapshot& snapshot, const Process& process) {
  const Subject& subject = subjects[process.id];
  const Cgroup* cgroup = snapshot.find_cgroup(process.cgroup);
  std::vector<Finding> findings = through_shutdown(
      subject, {process.exit.has_value(), process.ending_since},
      [&](const Subject& then) { return judge_process_growth(then, cgroup ? &subjects[cgroup->id].course : nullptr); });
  const Cgroup* limiting = process.exit || findings.empty() ? nullptr : snapshot.find_cgroup(process.limiting_cgroup);
  if (const auto time = limiting ? time_to_limit(*limiting, subjects[limiting->id].course) : std::nullopt) {
    for (Finding& finding : findings) {
      if (finding.part != kDevicePart && finding.part != kMappingsPart) tell_time_to_limit(*limiting, *time, finding);
    }
  }
  if (auto retention = findings.empty() ? judge_retention(subject) : std::nullopt)
    findings.push_back(std::move(*retention));
  for (Finding& lost : judge_lost_blocks(subject)) findings.push_back(std::move(lost));
  if (auto copies = judge_copy_on_write(subject)) findings.push_back(std::move(*copies));
  return findings;
}

std::vector<Finding> judge_cgroups(const Subjects& subjects, const Snapshot& snapshot) {
  std::map<CgroupId, std::vector<const Subject*>> members;
  std::map<CgroupId, const Cgroup*> limiting;
  for (const Process& process : snapshot.processes) {
    for (const std::optional<CgroupId>& id : std::set{process.cgroup, process.limiting_cgroup}) {
      if (id) members[*id].push_back(&subjects[process.id]);
    }
    if (process.cgroup) limiting[*process.cgroup] = snapshot.find_cgroup(process.limiting_cgroup);
  }
  std::vector<Finding> findings;
  for (const Cgroup& cgroup : snapshot.cgroups) {
    const Cgroup& limiter = limiting[cgroup.id] ? *limiting[cgroup.id] : cgroup;
    const auto rule = [&](const Subject& then) { return judge_cgroup_growth(then, cgroup, members[cgroup.id]); };
    for (Finding& finding : through_shutdown(subjects[cgroup.id], ending_of(cgroup, members[cgroup.id]), rule)) {
      if (const auto time = time_to_limit(limiter, subjects[limiter.id].course))
        tell_time_to_limit(limiter, *time, finding);
      findings.push_back(std::move(finding));
    }
  }
  // A cgroup above only repeats what one below it has said.
  std::vector<Finding> kept;
  std::ranges::copy_if(findings, std::back_inserter(kept), [&](const Finding& finding) {
    return std::ranges::none_of(findings, [&](const Finding& below) {
      if (below.kind != finding.kind || !snapshot.cgroup_of(below.owner)) return false;
      const Cgroup* above = limiting[std::get<CgroupId>(below.owner)];
      return above && Owner(above->id) == finding.owner && below.owner != finding.owner && below.part == finding.part &&
             2 * below.bytes_per_second.value_or(0) > finding.bytes_per_second;
    });
  });
  return kept;
}

void append(std::vector<Finding>& findings, const std::vector<Finding>& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

bool is_too_short(const History& history, const Snapshot& snapshot) {
  const auto is_long_enough = [&](const auto& owner) { return Course(history, owner.id, {}).size() >= kFewestSamples; };
  // With no process, a cgroup stands for the whole kernel.
  if (snapshot.processes.empty())
    return !snapshot.cgroups.empty() && snapshot.views == std::vector{View::kKernel} &&
           std::ranges::none_of(snapshot.cgroups, is_long_enough);
  return !snapshot.is_census_only() && std::ranges::none_of(snapshot.processes, is_long_enough);
}

std::vector<Finding> judge_all(const Subjects& subjects, const Snapshot& snapshot,
                               const std::function<bool(const Process&)>& only) {
  std::vector<Finding> findings;
  for (const Process& process : snapshot.processes) {
    if (!only || only(process)) append(findings, judge_process(subjects, snapshot, process));
  }
  for (Finding& finding : judge_cgroups(subjects, snapshot)) {
    const Process* process = snapshot.process_of(finding.owner);
    if (!process || !only || only(*process)) add_unless_told(std::move(finding), findings);
  }
  drop_mere_sharers(snapshot, findings);
  return findings;
}

}  // namespace

std::vector<Finding> draw_verdicts(const History& history, const Snapshot& snapshot, const HiddenRows& is_hidden,
                                   const std::function<bool(const Process&)>& only) {
  LineNames line_names;
  return judge_all(Subjects(history, snapshot, line_names, is_hidden), snapshot, only);
}

void Judge::explain_kill(const History& history, const Snapshot& snapshot, Finding& kill) {
  const Process& victim = *snapshot.process_of(kill.owner);
  const auto shares_its_limit = [&](const Process& process) {
    return process.limiting_cgroup == victim.limiting_cgroup && !ended_.contains(process.id);
  };
  OomScene scene{.largest = &victim};
  for (const Process& process : snapshot.processes) {
    if (shares_its_limit(process) && process.anonymous_bytes > scene.largest->anonymous_bytes) scene.largest = &process;
  }
  const auto cgroup = std::ranges::find(last_cgroups_, victim.limiting_cgroup, &Cgroup::id);
  if (cgroup != last_cgroups_.end()) scene.cgroup = &*cgroup;

  const auto consider = [&](const Finding& finding, const Process* process) {
    if (!is_of_host_memory(finding)) return;
    // A cgroup's verdict repeats its process's, unless the growth is elsewhere.
    if (scene.growth && finding.bytes_per_second.value_or(0) / (process ? 1 : 3) <= scene.growth->bytes_per_second)
      return;
    scene.growth = &finding;
    scene.growing = process;
  };
  for (const Finding& finding : snapshot.findings) {
    const Process* process = snapshot.process_of(finding.owner);
    if (finding.kind == FindingKind::kGrowth && process && shares_its_limit(*process)) consider(finding, process);
  }
  for (const Finding& finding : last_cgroup_verdicts_) {
    const CgroupId id = std::get<CgroupId>(finding.owner);
    if (id == victim.cgroup || id == victim.limiting_cgroup) consider(finding, nullptr);
  }
  explain_oom_kill(Subjects(history, snapshot, line_names_)[scene.largest->id], scene, kill);
}

void Judge::judge(const History& history, Snapshot& snapshot) {
  std::erase_if(ended_, [&](const auto& entry) { return !snapshot.has(entry.first); });
  const auto is_unsettled = [&](const Process& process) { return !ended_.contains(process.id); };
  line_names_.trim_for(snapshot.stacks.size() + history.series().size());
  const std::vector<Finding> verdicts = judge_all(Subjects(history, snapshot, line_names_), snapshot, is_unsettled);
  const std::size_t events = snapshot.findings.size();
  append(snapshot.findings, verdicts);
  for (const auto& [id, last_word] : ended_) append(snapshot.findings, last_word.verdicts);
  std::ranges::stable_sort(std::span(snapshot.findings).subspan(events), {}, &Finding::owner);

  std::map<ProcessId, LastWord> newly_ended;
  for (const Process& process : snapshot.processes) {
    if (process.exit && is_unsettled(process)) newly_ended[process.id];
  }
  for (Finding& finding : snapshot.findings) {
    const auto* id = std::get_if<ProcessId>(&finding.owner);
    if (id == nullptr) continue;
    const bool is_kill = finding.kind == FindingKind::kOomKill;
    if (const auto fresh = newly_ended.find(*id); fresh != newly_ended.end()) {
      if (is_verdict(finding.kind)) fresh->second.verdicts.push_back(finding);
      if (is_kill) explain_kill(history, snapshot, finding);
      if (is_kill) fresh->second.oom_kill = finding;
    } else if (is_kill && ended_.contains(*id)) {
      finding = ended_.at(*id).oom_kill.value_or(finding);
    }
  }
  ended_.merge(newly_ended);
  last_cgroups_ = snapshot.cgroups;
  last_cgroup_verdicts_.clear();
  std::ranges::copy_if(verdicts, std::back_inserter(last_cgroup_verdicts_),
                       [](const Finding& finding) { return std::holds_alternative<CgroupId>(finding.owner); });
  snapshot.too_short_to_judge = is_too_short(history, snapshot);
}

}  // namespace livebytes
