#include "process/copied_code.h"

#include <algorithm>
#include <array>

#include "elf/elf_file.h"

namespace livebytes {
namespace {

// Between a copy and what is left of its file lie at most a few other copies and gaps.
constexpr std::size_t kFarthestSibling = 8;

// The loader maps a file in several parts. One in hugetlbfs, or a memfd, that only holds a copy has no parts of
// another kind.
bool is_loaded_file(std::span<const Mapping> mappings, std::size_t index) {
  const Mapping& mapping = mappings[index];
  if (mapping.inode == 0 || mapping.shared || mapping.path == "/anon_hugepage" || mapping.path == "/dev/zero")
    return false;
  const std::size_t first = index - std::min(index, kFarthestSibling);
  const auto near = mappings.subspan(first, std::min(mappings.size() - first, 2 * kFarthestSibling + 1));
  return !mapping.executable || std::ranges::any_of(near, [&](const Mapping& other) {
    return !other.executable && is_of_same_file(mapping, other);
  });
}

// A file's data follows its code, and its headers may come just before. A JIT's memory has no such neighbour, and so
// costs no reading.
std::vector<const Mapping*> possible_siblings(std::span<const Mapping> mappings, std::size_t index) {
  std::vector<const Mapping*> siblings;
  for (std::size_t next = index + 1; next < mappings.size() && next <= index + kFarthestSibling; ++next) {
    if (!is_loaded_file(mappings, next)) continue;
    if (mappings[next].offset != 0) siblings.push_back(&mappings[next]);
    break;
  }
  if (index != 0 && !mappings[index - 1].writable && is_loaded_file(mappings, index - 1))
    siblings.push_back(&mappings[index - 1]);
  return siblings;
}

// Breakpoints may have been copied too, and a forked child may not have touched a shared copy yet.
bool may_hold_code(const ProcessImage& process, const ElfFile& file, AddressRange range, std::uint64_t bias) {
  constexpr std::uint64_t kSamples = 8;
  int matches = 0;
  int differences = 0;
  for (std::uint64_t sample = 0; sample < kSamples; ++sample) {
    std::array<std::uint8_t, 64> bytes{};
    const std::uint64_t address = range.start + range.size() / kSamples * sample;
    if (range.end - address < bytes.size() || !process.read(address, bytes)) continue;
    ++(std::ranges::equal(bytes, file.read_memory(address - bias, bytes.size())) ? matches : differences);
  }
  return matches > differences || differences == 0;
}

std::uint64_t page_start(std::uint64_t address) { return address / kPageBytes * kPageBytes; }

std::optional<CopiedCode> match_code(const ProcessImage& process, const Mapping& copy, const Mapping& sibling,
                                     const ElfFile& file, std::uint64_t bias) {
  for (const Segment& code : file.segments()) {
    const AddressRange both{std::max(copy.start, bias + code.address),
                            std::min(copy.end, bias + code.address + code.size)};
    if (code.type != PT_LOAD || !code.executable || both.start >= both.end) continue;
    if (!may_hold_code(process, file, both, bias)) return std::nullopt;
    const std::uint64_t start = page_start(both.start);
    CopiedCode found{.original = {.start = start,
                                  .end = page_start(both.end + kPageBytes - 1),
                                  .offset = start - bias - code.address + code.offset,
                                  .inode = sibling.inode,
                                  .readable = true,
                                  .executable = true,
                                  .path = sibling.path},
                     .sibling = sibling};
    const std::uint64_t file_start = bias + page_start(file.segment_of_type(PT_LOAD)->address);
    if (file_start >= copy.start && file_start <= start) found.file_start = file_start;
    return found;
  }
  return std::nullopt;
}

std::optional<CopiedCode> match_file(const ProcessImage& process, const Mapping& copy, const Mapping& sibling) {
  auto opened = process.open_file(sibling);
  const auto file = opened ? ElfFile::open(opened.take()) : opened.error();
  constexpr std::size_t kMostSegments = 64;
  if (!file || file->segments().size() > kMostSegments) return std::nullopt;
  // Two segments can share a page of the file, so the sibling may be either's.
  for (const Segment& segment : file->segments()) {
    if (segment.type != PT_LOAD || sibling.offset < segment.offset - segment.offset % getpagesize() ||
        sibling.offset >= segment.offset + segment.size || (sibling.writable && !segment.writable))
      continue;
    const std::uint64_t bias = sibling.start - sibling.offset + segment.offset - segment.address;
    if (auto found = match_code(process, copy, sibling, *file, bias)) return found;
  }
  return std::nullopt;
}

}  // namespace

std::vector<CopiedCode> find_copied_code(const ProcessImage& process, std::span<const Mapping> mappings) {
  constexpr int kMostFilesRead = 256;
  std::vector<CopiedCode> copies;
  int files_read = 0;
  for (std::size_t index = 0; index < mappings.size() && files_read < kMostFilesRead; ++index) {
    if (!mappings[index].executable || is_loaded_file(mappings, index)) continue;
    for (const Mapping* sibling : possible_siblings(mappings, index)) {
      ++files_read;
      auto found = match_file(process, mappings[index], *sibling);
      if (!found) continue;
      found->index = index;
      copies.push_back(std::move(*found));
      break;
    }
  }
  return copies;
}

}  // namespace livebytes
