#include "aggregate/frame_namer.h"

#include "abi/unwind.h"

namespace livebytes {

void FrameNamer::add_module(std::uint32_t module, std::shared_ptr<Symbolizer> symbolizer) {
  modules_[module] = std::move(symbolizer);
}

FrameNamer::Named FrameNamer::name(const std::vector<std::uint64_t>& frames) {
  Named named;
  named.frames.reserve(frames.size());
  for (const std::uint64_t frame : frames) {
    const std::uint64_t address = frame & LB_ADDRESS_MASK;
    if (const auto module = modules_.find(frame >> LB_MODULE_SHIFT); module != modules_.end()) {
      const Frames& found = module->second->frames_at(address);
      named.frames.insert(named.frames.end(), found.begin(), found.end());
    } else {
      const std::string_view function = perf_map_ ? perf_map_->name_at(address) : "";
      named.awaits_jit_names |= function.empty();
      named.frames.push_back(std::make_shared<Frame>(Frame{.function = std::string(function), .address = address}));
    }
  }
  named.frames.shrink_to_fit();
  return named;
}

}  // namespace livebytes
