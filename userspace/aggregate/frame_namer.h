// Names the frames of one process.
#pragma once

#include <unordered_map>

#include "symbols/perf_map.h"
#include "symbols/symbolizer.h"

namespace livebytes {

class FrameNamer {
 public:
  void add_module(std::uint32_t module, std::shared_ptr<Symbolizer> symbolizer);
  void set_perf_map(UniqueFd file) { perf_map_.emplace(std::move(file)); }

  // Whether JIT frames that had no name may have one now.
  bool learn_jit_names() { return perf_map_ && perf_map_->refresh(); }

  struct Named {
    Frames frames;
    bool awaits_jit_names = false;
  };
  Named name(const std::vector<std::uint64_t>& frames);

 private:
  std::unordered_map<std::uint32_t, std::shared_ptr<Symbolizer>> modules_;
  std::optional<PerfMap> perf_map_;
};

}  // namespace livebytes
