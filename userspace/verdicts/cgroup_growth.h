// Judges what a cgroup is charged, which is more than its processes' RSS, and when it will reach its limit.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

// Unset without a limit, or if what cannot be reclaimed is not growing.
std::optional<Duration> time_to_limit(const Cgroup& cgroup, const Course& course);
void tell_time_to_limit(const Cgroup& cgroup, Duration time, Finding& finding);

struct Member {
  const Process* process;
  const Course* course;
};

// One finding for each part that grows, and for each growing line of the cgroup's own tables.
std::vector<Finding> judge_cgroup_growth(const Subject& subject, const Cgroup& cgroup, std::span<const Member> members);

}  // namespace livebytes
