// Judges what a cgroup is charged, which is more than its processes' RSS, and when it will reach its limit.
#pragma once

#include "verdicts/charged_lines.h"

namespace livebytes {

// Unset without a limit, or if what cannot be reclaimed is not growing.
std::optional<Duration> time_to_limit(const Cgroup& cgroup, const Course& course);
void tell_time_to_limit(const Cgroup& cgroup, Duration time, Finding& finding);

// One finding for each part that grows, and for each line that explains one or grows in the cgroup's own tables. A
// line's may be a member's.
std::vector<Finding> judge_cgroup_growth(const Subject& subject, const Cgroup& cgroup, Members members);

}  // namespace livebytes
