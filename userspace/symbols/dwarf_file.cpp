#include "symbols/dwarf_file.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/byte_reader.h"

namespace livebytes {
namespace {

// Smaller files are read whole. Larger ones are mapped, so that only the parts in use take memory.
constexpr std::uint64_t kMapFromBytes = 32 << 20;
constexpr std::uint64_t kMaxInflatedBytes = 2ULL << 30;

bool holds_strings(const Section& section) {
  const auto has = [&](std::string_view part) { return section.name.find(part) != std::string::npos; };
  return has(".debug_") && (has("_str") || has("_info") || has("_types"));
}

}  // namespace

DwarfFile::DwarfFile(const ElfFile& file)
    : file_(file),
      elf_(elf_begin(file.fd(), file.size() < kMapFromBytes ? ELF_C_READ : ELF_C_READ_MMAP, nullptr), elf_end),
      dwarf_(elf_ && inflates_within_limit() ? dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr) : nullptr,
             dwarf_end) {
  if (dwarf_) terminate_strings();
}

bool DwarfFile::intact() const {
  struct stat status {};
  return file_.size() < kMapFromBytes ||
         (fstat(file_.fd(), &status) == 0 && static_cast<std::uint64_t>(status.st_size) >= file_.size());
}

// libdw inflates every compressed section as it opens the file, also those of the old kind that their name marks.
bool DwarfFile::inflates_within_limit() const {
  const auto is_old_kind = [](const Section& section) { return section.name.starts_with(".zdebug"); };
  if (std::any_of(file_.sections().begin(), file_.sections().end(), is_old_kind)) return false;
  std::uint64_t total = 0;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section));) {
    const Elf64_Shdr* header = elf64_getshdr(section);
    if (!header || !(header->sh_flags & SHF_COMPRESSED)) continue;
    const auto bytes = file_.read(header->sh_offset, sizeof(Elf64_Chdr));
    if (bytes) total += std::min(ByteReader(*bytes).read<Elf64_Chdr>().ch_size, kMaxInflatedBytes);
  }
  return total < kMaxInflatedBytes;
}

// libdw would read a string on past the end of its section. It shares these records, so it then reads the copies.
void DwarfFile::terminate_strings() {
  for (std::size_t index = 0; index < file_.sections().size(); ++index) {
    Elf_Data* data =
        holds_strings(file_.sections()[index]) ? elf_getdata(elf_getscn(elf_.get(), index), nullptr) : nullptr;
    if (!data || !data->d_buf || data->d_size == 0) continue;
    const std::string_view bytes(static_cast<const char*>(data->d_buf), data->d_size);
    if (bytes.back() != '\0') data->d_buf = copies_.emplace_back(bytes).data();
  }
}

}  // namespace livebytes
