// The verdict on blocks that nothing points to: by the line that made them where that is known, and else by type.
#pragma once

#include "verdicts/subject.h"

namespace livebytes {

std::vector<Finding> judge_lost_blocks(const Subject& subject);

}  // namespace livebytes
