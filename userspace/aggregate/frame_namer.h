// Names the frames of one process.
#pragma once

#include <unordered_map>

#include "symbols/symbolizer.h"

namespace livebytes {

class FrameNamer {
 public:
  void add_module(std::uint32_t module, std::shared_ptr<Symbolizer> symbolizer);
  Frames name(const std::vector<std::uint64_t>& frames);

 private:
  std::unordered_map<std::uint32_t, std::shared_ptr<Symbolizer>> modules_;
};

}  // namespace livebytes
