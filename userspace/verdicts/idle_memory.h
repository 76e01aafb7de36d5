// Verdicts on memory that a process has without asking for more: kept by its allocator, or copied after a fork.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

// It rests on the process's RSS account.
std::optional<Finding> judge_retention(const Subject& subject);
std::optional<Finding> judge_copy_on_write(const Subject& subject);

}  // namespace livebytes
