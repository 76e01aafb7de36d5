// The recordings in tests/fixtures.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace livebytes::fuzz {

struct SoundRecording {
  std::string path;
  std::shared_ptr<const Snapshot> end;  // as a report has it
};

// In order of name.
const std::vector<SoundRecording>& sound_recordings();

}  // namespace livebytes::fuzz
