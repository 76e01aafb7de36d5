#include "elf/elf_file.h"

#include <fmt/format.h>
#include <gelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/byte_reader.h"
#include "base/files.h"
#include "base/units.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMaxNoteBytes = 4096;
constexpr std::uint64_t kMaxSectionNamesBytes = 1 << 20;
constexpr std::size_t kMaxSectionNameLength = 64;

Error damaged(const std::string& part) { return Error("it is a damaged ELF file (" + part + ")"); }

Result<std::vector<Segment>> read_segments(Elf* elf, int count) {
  std::vector<Segment> segments;
  for (int index = 0; index < count; ++index) {
    GElf_Phdr header;
    if (!gelf_getphdr(elf, index, &header)) return damaged("program headers");
    segments.push_back({header.p_type, (header.p_flags & PF_X) != 0, header.p_offset, header.p_vaddr, header.p_filesz,
                        header.p_memsz, (header.p_flags & PF_W) != 0});
  }
  return segments;
}

// A program runs without its section headers, so damage here only costs what they would have told.
std::vector<Section> read_sections(Elf* elf, const Elf64_Ehdr& file_header) {
  std::vector<Section> sections;
  GElf_Shdr header;
  if (!gelf_getshdr(elf_getscn(elf, file_header.e_shstrndx), &header) || header.sh_size > kMaxSectionNamesBytes ||
      (header.sh_flags & SHF_COMPRESSED)) {
    return sections;
  }
  for (std::size_t index = 0; index < file_header.e_shnum && gelf_getshdr(elf_getscn(elf, index), &header); ++index) {
    const char* name = elf_strptr(elf, file_header.e_shstrndx, header.sh_name);
    sections.push_back({name ? std::string(name, strnlen(name, kMaxSectionNameLength)) : "", header.sh_type,
                        header.sh_link, header.sh_offset, header.sh_addr, header.sh_size,
                        (header.sh_flags & SHF_COMPRESSED) != 0});
  }
  return sections;
}

}  // namespace

Result<Cpu> check_header(const Elf64_Ehdr& header) {
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return Error("it is not an ELF file");
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return Error("it is 32-bit code");
  if (header.e_machine == EM_X86_64) return Cpu::kX86;
  if (header.e_machine == EM_AARCH64) return Cpu::kArm64;
  return Error("it is for another CPU");
}

Result<ElfFile> ElfFile::open(UniqueFd file) {
  Elf64_Ehdr header{};
  struct stat status {};
  // Files of /proc have no size, and reading some of them takes away what they hold.
  if (fstat(file.get(), &status) != 0 || status.st_size == 0 || !read_at(file.get(), 0, &header, sizeof(header))) {
    return Error("it is not an ELF file");
  }
  if (static_cast<std::uint64_t>(status.st_size) > kMaxBinaryBytes) {
    return Error("it is larger than the limit of " + format_bytes(kMaxBinaryBytes));
  }
  ElfFile result;
  result.cpu_ = LB_TRY(check_header(header));
  // libelf would allocate for any count that an extended header claims.
  if (header.e_phnum == PN_XNUM || (header.e_shnum == 0 && header.e_shoff != 0)) return damaged("too many headers");

  // Not mapped: a file that shrinks under a mapping raises SIGBUS.
  static const unsigned version = elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.get(), ELF_C_READ, nullptr), elf_end);
  if (version == EV_NONE || !elf) return damaged(elf_errmsg(-1));
  result.segments_ = LB_TRY(read_segments(elf.get(), header.e_phnum));
  result.sections_ = read_sections(elf.get(), header);
  result.damaged_sections_ = result.sections_.size() != header.e_shnum;
  result.file_ = std::move(file);
  result.size_ = static_cast<std::uint64_t>(status.st_size);
  result.written_at_ = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  result.entry_ = header.e_entry;
  result.read_build_id();
  return result;
}

Status ElfFile::check_unchanged() const {
  struct stat status {};
  if (fstat(fd(), &status) == 0 && static_cast<std::uint64_t>(status.st_size) == size_ &&
      written_at_ == decltype(written_at_)(status.st_mtim.tv_sec, status.st_mtim.tv_nsec)) {
    return {};
  }
  return Error("a file was rewritten while it was in use")
      .with_hint("start livebytes again, and replace such files by renaming new ones over them");
}

void ElfFile::read_build_id() {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> places;
  if (const Section* note = section(".note.gnu.build-id")) places.emplace_back(note->offset, note->size);
  for (const Segment& segment : segments_) {
    if (segment.type == PT_NOTE) places.emplace_back(segment.offset, segment.size);
  }
  for (const auto& [offset, size] : places) {
    const auto bytes = read(offset, std::min(size, kMaxNoteBytes));
    if (!bytes) continue;
    for (ByteReader reader(*bytes); !reader.done();) {
      const auto note = reader.read<Elf64_Nhdr>();
      const Bytes owner = reader.take((note.n_namesz + 3ULL) & ~3ULL);
      const Bytes value = reader.take((note.n_descsz + 3ULL) & ~3ULL);
      if (reader.failed() || note.n_type != NT_GNU_BUILD_ID || note.n_descsz > kMaxBuildIdBytes) continue;
      if (owner.size() != 4 || std::memcmp(owner.data(), "GNU", 4) != 0) continue;
      build_id_ = fmt::format("{:02x}", fmt::join(value.first(note.n_descsz), ""));
      return;
    }
  }
}

const Section* ElfFile::section(std::string_view name) const {
  for (const Section& section : sections_) {
    if (section.name == name && section.type != SHT_NOBITS) return &section;
  }
  return nullptr;
}

const Segment* ElfFile::segment_of_type(std::uint32_t type) const {
  for (const Segment& segment : segments_) {
    if (segment.type == type && segment.size != 0) return &segment;
  }
  return nullptr;
}

const Segment* ElfFile::segment_at(std::uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (segment.type == PT_LOAD && address >= segment.address && address - segment.address < segment.size) {
      return &segment;
    }
  }
  return nullptr;
}

std::optional<std::uint64_t> ElfFile::offset_of(std::uint64_t address) const {
  const Segment* segment = segment_at(address);
  if (!segment || segment->offset >= size_ || address - segment->address >= size_ - segment->offset)
    return std::nullopt;
  return address - segment->address + segment->offset;
}

std::optional<std::uint64_t> ElfFile::bias_of(std::uint64_t start, std::uint64_t end, std::uint64_t offset) const {
  for (const Segment& segment : segments_) {
    if (segment.type != PT_LOAD || !segment.executable) continue;
    if (offset < segment.offset + segment.size && segment.offset < offset + (end - start)) {
      return start - offset + segment.offset - segment.address;
    }
  }
  return std::nullopt;
}

Result<std::vector<std::uint8_t>> ElfFile::read(std::uint64_t offset, std::uint64_t size) const {
  if (offset > size_ || size > size_ - offset) return damaged("a part lies beyond its end");
  if (size > kMaxSectionBytes) return Error("a section is larger than the limit of " + format_bytes(kMaxSectionBytes));
  std::vector<std::uint8_t> bytes(size);
  LB_TRY(read_at(fd(), offset, bytes.data(), size));
  return bytes;
}

Result<std::vector<std::uint8_t>> ElfFile::read(const Section& section) const {
  return read(section.offset, section.size);
}

std::vector<std::uint8_t> ElfFile::read_memory(std::uint64_t address, std::uint64_t size) const {
  const Segment* segment = segment_at(address);
  if (!segment) return {};
  const std::uint64_t inside = address - segment->address;
  auto bytes = read(segment->offset + inside, std::min(size, segment->size - inside));
  return bytes ? bytes.take() : std::vector<std::uint8_t>();
}

}  // namespace livebytes
