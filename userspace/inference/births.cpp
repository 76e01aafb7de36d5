#include "inference/births.h"

namespace livebytes {

MakerRef make_maker(std::shared_ptr<const Frames> frames, bool complete) {
  const std::hash<std::string> hash_text;
  std::uint64_t hash = complete;
  for (const FrameRef& frame : *frames) {
    hash = mix(mix(hash, frame->address), frame->line);
    hash = mix(mix(hash, hash_text(frame->function)), hash_text(frame->module ? frame->module->path : frame->file));
  }
  return std::make_shared<Maker>(Maker{MakerId{hash}, std::move(frames), complete});
}

}  // namespace livebytes
