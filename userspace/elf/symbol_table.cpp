#include "elf/symbol_table.h"

#include <elf.h>

#include <algorithm>

#include "base/byte_reader.h"
#include "base/files.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxLinkedSlots = 1 << 18;

std::string_view name_at(Bytes bytes) {
  const std::string_view name = ByteReader(bytes.first(std::min(bytes.size(), kMaxSymbolLength))).c_string();
  return name.substr(0, name.find('@'));
}

Status visit_table(const ElfFile& file, const Section& table, const std::function<void(const Symbol&)>& visit) {
  if (table.link >= file.sections().size()) return Error("its symbol table has no names");
  const Section& name_section = file.sections()[table.link];
  const auto names = LB_TRY(file.read(name_section));
  const auto entries = LB_TRY(file.read(table));
  for (ByteReader reader(entries); !reader.done();) {
    const auto entry = reader.read<Elf64_Sym>();
    const int type = ELF64_ST_TYPE(entry.st_info);
    if (entry.st_shndx == SHN_UNDEF || entry.st_name >= names.size()) continue;
    if (type != STT_FUNC && type != STT_OBJECT) continue;
    visit({.name = name_at(Bytes(names).subspan(entry.st_name)),
           .name_offset = name_section.offset + entry.st_name,
           .address = entry.st_value,
           .size = entry.st_size,
           .function = type == STT_FUNC,
           .global = ELF64_ST_BIND(entry.st_info) != STB_LOCAL});
  }
  return {};
}

}  // namespace

Status for_each_symbol(const ElfFile& file, const std::function<void(const Symbol&)>& visit) {
  for (const std::uint32_t type : {SHT_DYNSYM, SHT_SYMTAB}) {
    const auto table = std::find_if(file.sections().begin(), file.sections().end(),
                                    [&](const Section& section) { return section.type == type; });
    if (table != file.sections().end()) LB_TRY(visit_table(file, *table, visit));
  }
  return {};
}

std::string read_symbol_name(const ElfFile& file, std::uint64_t name_offset) {
  const auto bytes = file.read(name_offset, std::min<std::uint64_t>(kMaxSymbolLength, file.size() - name_offset));
  return bytes ? std::string(name_at(*bytes)) : "";
}

std::unordered_map<std::uint64_t, LinkedSlot> read_linked_slots(const ElfFile& file) {
  const bool x86 = file.cpu() == Cpu::kX86;
  const Section* symbols = file.section(".dynsym");
  const Section* names = file.section(".dynstr");
  std::unordered_map<std::uint64_t, LinkedSlot> slots;
  for (const char* name : {".rela.plt", ".rela.dyn"}) {
    const Section* section = file.section(name);
    const auto entries = section ? file.read(*section) : std::vector<std::uint8_t>();
    for (ByteReader reader(entries ? Bytes(*entries) : Bytes()); !reader.done() && slots.size() < kMaxLinkedSlots;) {
      const auto entry = reader.read<Elf64_Rela>();
      const std::uint64_t type = ELF64_R_TYPE(entry.r_info);
      if (type == (x86 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE)) slots[entry.r_offset] = {};
      const bool by_name = type == (x86 ? R_X86_64_JUMP_SLOT : R_AARCH64_JUMP_SLOT) ||
                           type == (x86 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT);
      Elf64_Sym symbol{};
      if (!by_name || !symbols || !names ||
          !read_at(file.fd(), symbols->offset + ELF64_R_SYM(entry.r_info) * sizeof(symbol), &symbol, sizeof(symbol))) {
        continue;
      }
      const bool defined = symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
      slots[entry.r_offset] = {read_symbol_name(file, names->offset + symbol.st_name), defined ? symbol.st_value : 0};
    }
  }
  return slots;
}

}  // namespace livebytes
