#include "process/core_file.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "base/files.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMostSegments = 1 << 20;
constexpr std::uint64_t kMostNoteBytes = 256 << 20;
constexpr std::uint64_t kEndOfAddresses = 1ULL << 56;

Result<std::vector<Elf64_Phdr>> read_core_segments(int fd, const Elf64_Ehdr& header, std::uint64_t file_bytes) {
  const Error cut("its list of mappings is cut short or damaged");
  std::uint64_t count = header.e_phnum;
  if (count == PN_XNUM) {
    Elf64_Shdr first{};
    if (!read_at(fd, header.e_shoff, &first, sizeof(first))) return cut;
    count = first.sh_info;
  }
  if (count > kMostSegments || count * sizeof(Elf64_Phdr) > file_bytes) return cut;
  std::vector<Elf64_Phdr> segments(count);
  if (!read_at(fd, header.e_phoff, segments.data(), count * sizeof(Elf64_Phdr))) return cut;
  std::ranges::stable_sort(segments, {}, &Elf64_Phdr::p_vaddr);
  return segments;
}

bool is_whole_pages(std::uint64_t start, std::uint64_t end) {
  return start < end && end <= kEndOfAddresses && (start | end) % kPageBytes == 0;
}

}  // namespace

Result<std::unique_ptr<CoreFile>> CoreFile::open(UniqueFd file, std::string root) {
  Elf64_Ehdr header{};
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !read_at(file.get(), 0, &header, sizeof(header)) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_CORE) {
    return Error("it is not a core file")
        .with_hint("unpack one that is compressed, as with coredumpctl dump -o FILE, zstd -d or apport-unpack");
  }
  std::unique_ptr<CoreFile> core(new CoreFile());
  core->cpu_ = LB_TRY(check_header(header));
  core->file_ = std::move(file);
  core->root_ = std::move(root);
  const auto file_bytes = static_cast<std::uint64_t>(status.st_size);
  for (const Elf64_Phdr& segment : LB_TRY(read_core_segments(core->file_.get(), header, file_bytes)))
    core->add_segment(segment, file_bytes);
  core->name_files();
  return core;
}

void CoreFile::add_segment(const Elf64_Phdr& segment, std::uint64_t file_bytes) {
  // Segments that repeat the same bytes would make a small file take any time to read.
  const std::uint64_t size =
      std::min({segment.p_filesz, file_bytes - std::min(file_bytes, segment.p_offset), file_bytes - bytes_taken_});
  bytes_taken_ += size;
  missing_bytes_ += std::min(segment.p_filesz - size, kEndOfAddresses / kMostSegments);
  if (segment.p_type == PT_NOTE) {
    std::vector<std::uint8_t> bytes(std::min(size, kMostNoteBytes));
    if (read_at(file_.get(), segment.p_offset, bytes.data(), bytes.size())) notes_.add(bytes, cpu_);
  }
  const std::uint64_t start = segment.p_vaddr;
  const std::uint64_t end = start + segment.p_memsz;
  if (segment.p_type != PT_LOAD || !is_whole_pages(start, end) || (!mappings_.empty() && start < mappings_.back().end))
    return;
  mappings_.push_back({.start = start,
                       .end = end,
                       .readable = (segment.p_flags & PF_R) != 0,
                       .writable = (segment.p_flags & PF_W) != 0,
                       .executable = (segment.p_flags & PF_X) != 0});
  add_pieces(start, segment.p_offset, std::min(size, segment.p_memsz) / kPageBytes * kPageBytes);
}

// The kernel leaves a hole in the file for each page that the process never touched.
void CoreFile::add_pieces(std::uint64_t address, std::uint64_t offset, std::uint64_t size) {
  const auto seek = [&](std::uint64_t done, int what) -> std::uint64_t {
    const off_t found = lseek(file_.get(), static_cast<off_t>(offset + done), what);
    if (found >= 0) return std::min(size, found - offset);
    return what == SEEK_DATA && errno != ENXIO ? done : size;
  };
  for (std::uint64_t done = 0; done < size;) {
    const std::uint64_t data = seek(done, SEEK_DATA);
    if (data == size) return;
    done = (std::max(seek(data, SEEK_HOLE), data + 1) + kPageBytes - 1) / kPageBytes * kPageBytes;
    const std::uint64_t first = data / kPageBytes * kPageBytes;
    pieces_.push_back({{address + first, address + done}, offset + first});
  }
}

// gcore has no segment at all for a file's unchanged pages.
void CoreFile::name_files() {
  std::map<std::uint64_t, Mapping> by_start;
  for (Mapping& mapping : mappings_) {
    if (AddressRange{mapping.start, mapping.end}.contains(notes_.in_first_stack)) mapping.path = "[stack]";
    by_start[mapping.start] = std::move(mapping);
  }
  for (const Mapping& file : notes_.files) {
    if (!is_whole_pages(file.start, file.end)) continue;
    Mapping& mapping = by_start.try_emplace(file.start, Mapping{file.start, file.end, 0, 0, true}).first->second;
    mapping.offset = file.offset;
    mapping.path = file.path;
    mapping.inode = 1;  // a core tells only that there is one
  }
  mappings_.clear();
  for (auto& [start, mapping] : by_start) {
    if (mappings_.empty() || start >= mappings_.back().end) mappings_.push_back(std::move(mapping));
  }
}

std::uint64_t CoreFile::anonymous_bytes() const {
  std::uint64_t bytes = 0;
  for (const Piece& piece : pieces_) {
    const auto after = std::ranges::upper_bound(mappings_, piece.range.start, {}, &Mapping::start);
    if (after != mappings_.begin() && std::prev(after)->writable) bytes += piece.range.size();
  }
  return bytes;
}

Result<UniqueFd> CoreFile::open_file(const Mapping& mapping) const {
  UniqueFd file = LB_TRY(open_regular_file_in(root_, mapping.path));
  // A core has each binary's first page. Stripping changes only the header of that, and a new build its id.
  std::array<std::uint8_t, kPageBytes> dumped{};
  std::array<std::uint8_t, kPageBytes> on_disk{};
  if (mapping.offset != 0 || mapping.writable || !read(mapping.start, dumped)) return file;
  constexpr std::size_t kCompared = 1024;
  const bool is_same = read_at(file.get(), 0, on_disk.data(), kCompared) &&
                       std::equal(&dumped[sizeof(Elf64_Ehdr)], &dumped[kCompared], &on_disk[sizeof(Elf64_Ehdr)]);
  return is_same ? Result<UniqueFd>(std::move(file)) : Error("it is another build than the process ran");
}

std::span<const CoreFile::Piece> CoreFile::pieces_from(std::uint64_t address) const {
  return {std::ranges::partition_point(pieces_, [&](const Piece& piece) { return piece.range.end <= address; }),
          pieces_.end()};
}

Status CoreFile::survey(std::uint64_t address, std::span<PageState> pages) const {
  std::span<const Piece> pieces = pieces_from(address);
  for (PageState& page : pages) {
    while (!pieces.empty() && pieces.front().range.end <= address) pieces = pieces.subspan(1);
    page = !pieces.empty() && pieces.front().range.contains(address) ? PageState::kOwn : PageState::kAbsent;
    address += kPageBytes;
  }
  return {};
}

std::uint64_t CoreFile::skip_empty(std::uint64_t address) const {
  const std::span<const Piece> pieces = pieces_from(address);
  return pieces.empty() ? UINT64_MAX : std::max(address, pieces.front().range.start);
}

Status CoreFile::read_surveyed(std::uint64_t address, std::span<std::uint8_t> bytes) const {
  for (const Piece& piece : pieces_from(address)) {
    if (bytes.empty() || !piece.range.contains(address)) break;
    const std::uint64_t count = std::min<std::uint64_t>(bytes.size(), piece.range.end - address);
    LB_TRY(read_at(file_.get(), piece.offset + (address - piece.range.start), bytes.data(), count));
    address += count;
    bytes = bytes.subspan(count);
  }
  return bytes.empty() ? Status() : Error("the core does not have it");
}

}  // namespace livebytes
