// A temporary folder, for the parsers that take a path. It goes with the object.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {

class ScratchFolder {
 public:
  ScratchFolder() { require(mkdtemp(path_.data()) != nullptr, "a folder is made"); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  void write(std::string_view name, std::string_view text) const {
    const std::filesystem::path file = std::filesystem::path(path_) / name;
    std::filesystem::create_directories(file.parent_path());
    require(static_cast<bool>(std::ofstream(file, std::ios::binary) << text << std::flush), "a file is written");
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "livebytes-fuzz-XXXXXX";
};

}  // namespace livebytes::fuzz
