// What a running trace prints: a line for each snapshot, and each finding and warning once.
#pragma once

#include <set>

#include "exporters/terminal/options.h"
#include "model/snapshot.h"

namespace livebytes {

class Progress {
 public:
  // `previous` may be null.
  std::string render(const Snapshot& now, const Snapshot* previous, const TerminalOptions& options);

 private:
  std::map<Owner, std::set<std::string>> told_topics_;
  std::set<std::string> told_warnings_;
};

}  // namespace livebytes
