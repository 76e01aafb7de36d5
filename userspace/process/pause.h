// Stops every thread of a process for a while. It is built on ptrace, so the kernel ends the pause by itself as the
// thread that began it ends, however that happens.
#pragma once

#include <functional>

#include "process/threads.h"

namespace livebytes {

// `work` runs on a thread of its own. It is not called if the process cannot be stopped.
Status while_paused(int pid, const std::function<void(const std::vector<ThreadState>&)>& work);

}  // namespace livebytes
