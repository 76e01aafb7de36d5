// Config files: one "flag = value" on each line, with the names of the command line's flags.
// No INI library reads every spelling that these files have, such as "listen :9851" beside "top: 5".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace livebytes {

struct ConfigEntry {
  int line = 0;
  std::string flag;  // without dashes in front
  std::string value;
};

// An error starts with the number of its line.
Result<std::vector<ConfigEntry>> parse_config(std::string_view text);

}  // namespace livebytes
