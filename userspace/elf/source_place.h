// Where in the source an instruction comes from, by whichever table of a binary tells.
#pragma once

#include <cstdint>
#include <string>

namespace livebytes {

struct SourcePlace {
  std::string function;
  std::string file;
  std::uint32_t line = 0;
};

}  // namespace livebytes
