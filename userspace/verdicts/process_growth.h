// Judges a process from the top down: whether a total grows, which one, and only then whose the growth is.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

// Growth with no owner must be plainer than this to be worth telling, for a total of that size.
double least_unattributed_gain(double level);

// `cgroup` is the course of the process's cgroup, or null. Worst first.
std::vector<Finding> judge_process_growth(const Subject& subject, const Course* cgroup);

}  // namespace livebytes
