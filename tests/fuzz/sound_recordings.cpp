#include "tests/fuzz/sound_recordings.h"

#include <filesystem>
#include <set>

#include "analysis/filter.h"
#include "recording/reader.h"

namespace livebytes::fuzz {

const std::vector<SoundRecording>& sound_recordings() {
  static const std::vector<SoundRecording> recordings = [] {
    std::set<std::string> paths;
    for (const auto& entry : std::filesystem::directory_iterator(LIVEBYTES_TESTS_FOLDER "/fixtures")) {
      if (entry.path().extension() == ".db") paths.insert(entry.path());
    }
    std::vector<SoundRecording> loaded;
    loaded.reserve(paths.size());
    for (const std::string& path : paths) {
      Snapshot end = read_recording(path, {}).take();
      apply_filter({}, end);
      loaded.push_back({path, std::make_shared<const Snapshot>(std::move(end))});
    }
    return loaded;
  }();
  return recordings;
}

}  // namespace livebytes::fuzz
