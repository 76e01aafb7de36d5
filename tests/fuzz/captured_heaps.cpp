#include "tests/fuzz/captured_heaps.h"

#include <zlib.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {
namespace {

CapturedHeap load_captured(const std::filesystem::path& numbers) {
  CapturedHeap heap{.name = numbers.stem()};
  std::ifstream lines(numbers);
  for (std::string name; lines >> name;) lines >> heap.said[name];
  const std::string core = std::filesystem::path(numbers).replace_extension(".core.gz");
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(core.c_str(), "rb"), gzclose);
  require(file != nullptr, "a captured heap has its core");
  const CapturedHeap::Page zeros{};
  CapturedHeap::Page page{};
  for (int count = 0; (count = gzread(file.get(), page.data(), kPageBytes)) > 0; page = zeros) {
    if (page != zeros) heap.pages[heap.file_bytes] = page;
    heap.file_bytes += count;
  }
  return heap;
}

}  // namespace

Result<std::unique_ptr<CoreFile>> CapturedHeap::open() const {
  UniqueFd file = file_holding({});
  for (const auto& [offset, page] : pages)
    require(pwrite(file.get(), page.data(), kPageBytes, static_cast<off_t>(offset)) > 0, "a page is written");
  require(ftruncate(file.get(), static_cast<off_t>(file_bytes)) == 0, "the core gets its size");
  return CoreFile::open(std::move(file), "/nonexistent");
}

const std::vector<CapturedHeap>& captured_heaps() {
  static const std::vector<CapturedHeap> heaps = [] {
    std::set<std::filesystem::path> paths;
    for (const auto& entry : std::filesystem::directory_iterator(LIVEBYTES_TESTS_FOLDER "/fixtures/heaps")) {
      if (entry.path().extension() == ".txt") paths.insert(entry.path());
    }
    std::vector<CapturedHeap> loaded;
    loaded.reserve(paths.size());
    for (const std::filesystem::path& path : paths) loaded.push_back(load_captured(path));
    return loaded;
  }();
  return heaps;
}

}  // namespace livebytes::fuzz
