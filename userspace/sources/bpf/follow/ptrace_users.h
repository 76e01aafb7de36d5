// Finds the held programs that need ptrace for themselves. A process can have only one ptracer, so their hold must end.
#pragma once

#include <map>
#include <set>
#include <string>

#include "process/hold.h"

namespace livebytes {

class PtraceUsers {
 public:
  // Takes every stop. Such a program is held until it has mapped libc, by when its allocator has probes.
  bool should_let_go(const Stop& stop);

 private:
  std::map<int, std::string> loading_;  // by pid: what to tell once it is let go
  std::set<std::string> told_;
};

}  // namespace livebytes
