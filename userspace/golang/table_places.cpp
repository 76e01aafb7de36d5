#include "golang/table_places.h"

#include <algorithm>
#include <array>

#include "base/byte_reader.h"
#include "golang/version.h"

namespace livebytes::golang {
namespace {

constexpr std::uint32_t kMagicOf118 = 0xfffffff0;
constexpr std::uint32_t kMagicOf120 = 0xfffffff1;
constexpr std::uint64_t kMostFunctions = 4 << 20;

struct Header {
  std::uint32_t magic;
  std::uint16_t padding;
  std::uint8_t quantum, pointer_bytes;
  std::uint64_t function_count, file_count;
  std::uint64_t text;                                    // 0 from Go 1.26
  std::uint64_t names, units, files, values, functions;  // from the header's start

  [[nodiscard]] bool is_sound() const {
    return (magic == kMagicOf118 || magic == kMagicOf120) && padding == 0 && (quantum == 1 || quantum == 4) &&
           pointer_bytes == 8 && function_count != 0 && function_count <= kMostFunctions && names >= sizeof(Header) &&
           std::ranges::is_sorted(std::array{names, units, files, values, functions, kMaxSectionBytes});
  }
};

// The start of the runtime's `moduledata`.
using ModuleWords = std::array<std::uint64_t, 48>;
constexpr std::size_t kTextWord = 22;
constexpr std::size_t kFunctionDataWordOf118 = 38;
constexpr std::size_t kFunctionDataWordOf120 = 40;

// The address and the contents of the first aligned record in these sections that is wanted.
template <typename Record>
std::optional<std::pair<std::uint64_t, Record>> search(const ElfFile& file, std::initializer_list<const char*> sections,
                                                       const auto& is_wanted) {
  constexpr std::uint64_t kBlockBytes = 256 << 10;
  for (const char* name : sections) {
    const Section* section = file.section(name);
    for (std::uint64_t start = 0; section && start < std::min(section->size, kMaxSectionBytes); start += kBlockBytes) {
      const auto bytes = file.read_memory(section->address + start, kBlockBytes + sizeof(Record));
      for (std::size_t at = 0; at < kBlockBytes && at + sizeof(Record) <= bytes.size(); at += sizeof(std::uint64_t)) {
        const auto record = ByteReader(Bytes(bytes).subspan(at)).read<Record>();
        if (is_wanted(record)) return std::pair(section->address + start + at, record);
      }
    }
  }
  return std::nullopt;
}

// Some linkers leave a position-independent program's pointers empty, for the loader to fill.
std::optional<ModuleWords> relocated_module(const ElfFile& file, std::uint64_t header) {
  const Section* section = file.section(".rela.dyn") ? file.section(".rela.dyn") : file.section(".rela");
  const auto bytes = section ? file.read(*section) : Error("it has no relocations");
  if (!bytes) return std::nullopt;
  std::optional<std::uint64_t> module;
  for (ByteReader reader(*bytes); !reader.done() && !module;) {
    const auto entry = reader.read<Elf64_Rela>();
    if (static_cast<std::uint64_t>(entry.r_addend) == header) module = entry.r_offset;
  }
  if (!module) return std::nullopt;
  ModuleWords words{};
  for (ByteReader reader(*bytes); !reader.done();) {
    const auto entry = reader.read<Elf64_Rela>();
    if (entry.r_offset - *module < sizeof(words))
      words.at((entry.r_offset - *module) / sizeof(words[0])) = entry.r_addend;
  }
  return words;
}

std::optional<ModuleWords> find_module(const ElfFile& file, std::uint64_t header, std::uint64_t names) {
  using Start = std::array<std::uint64_t, 2>;
  const auto found = search<Start>(file, {".go.module", ".noptrdata"}, [&](const Start& start) {
    return start == Start{header, names};
  });
  if (found) return ByteReader(file.read_memory(found->first, sizeof(ModuleWords))).read<ModuleWords>();
  const auto words = relocated_module(file, header);
  return words && (*words)[1] == names ? words : std::nullopt;
}

}  // namespace

std::optional<TablePlaces> find_table(const ElfFile& file) {
  if (!holds_go(file)) return std::nullopt;
  const auto found = search<Header>(file, {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"},
                                    [](const Header& header) { return header.is_sound(); });
  if (!found) return std::nullopt;
  const auto& [at, header] = *found;
  const auto module = find_module(file, at, at + header.names);
  if (!module) return std::nullopt;
  TablePlaces places{.has_start_lines = header.magic == kMagicOf120,
                     .quantum = header.quantum,
                     .function_count = static_cast<std::uint32_t>(header.function_count),
                     .names = at + header.names,
                     .units = at + header.units,
                     .files = at + header.files,
                     .values = at + header.values,
                     .functions = at + header.functions,
                     .text = (*module)[kTextWord]};
  const Segment* code = file.segment_at(places.text);
  // Two words before the start of the code is the address of the first function, which is the same.
  if (!code || !code->executable || places.text != (*module)[kTextWord - 2]) return std::nullopt;
  if (version_of(file).release <= kNewestRelease)
    places.function_data = (*module)[places.has_start_lines ? kFunctionDataWordOf120 : kFunctionDataWordOf118];
  return places;
}

}  // namespace livebytes::golang
