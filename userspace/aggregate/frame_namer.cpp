#include "aggregate/frame_namer.h"

#include "abi/unwind.h"

namespace livebytes {

void FrameNamer::add_module(std::uint32_t module, std::shared_ptr<Symbolizer> symbolizer) {
  modules_[module] = std::move(symbolizer);
}

Frames FrameNamer::name(const std::vector<std::uint64_t>& frames) {
  Frames named;
  named.reserve(frames.size());
  for (const std::uint64_t frame : frames) {
    const std::uint64_t address = frame & LB_ADDRESS_MASK;
    if (const auto module = modules_.find(frame >> LB_MODULE_SHIFT); module != modules_.end()) {
      const Frames& found = module->second->frames_at(address);
      named.insert(named.end(), found.begin(), found.end());
    } else {
      named.push_back(std::make_shared<Frame>(Frame{.address = address}));
    }
  }
  named.shrink_to_fit();
  return named;
}

}  // namespace livebytes
