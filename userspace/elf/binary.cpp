#include "elf/binary.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>

#include "base/byte_reader.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "elf/inflate.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMaxLinkBytes = 4096;
constexpr std::uint64_t kChecksumBlockBytes = 1 << 20;

constexpr const char* kInstallTheRightOne = "install the debug file of this very build";

// A file that is absent is no problem, nor is one in a process that has gone.
std::optional<ElfFile> open_if_there(const std::string& root, const std::string& path, Binary& binary) {
  auto file = open_regular_file_in(root, path);
  if (!file && file.error().code() != 0 && file.error().code() != EACCES) return std::nullopt;
  auto elf = file ? ElfFile::open(file.take()) : file.error();
  if (elf) return elf.take();
  binary.debug_problems.push_back((file ? elf.error().with_context(path) : elf.error()).with_hint(kInstallTheRightOne));
  return std::nullopt;
}

void note_other_build(const std::string& path, Binary& binary) {
  binary.debug_problems.push_back(Error(path + " is of another build").with_hint(kInstallTheRightOne));
}

std::optional<ElfFile> find_by_build_id(const std::string& build_id, const std::string& root, Binary& binary) {
  if (!is_build_id(build_id)) return std::nullopt;
  const std::string path = kDebugFolder + build_id_path(build_id);
  for (const std::string& place : {root, std::string("/")}) {
    auto debug = open_if_there(place, path, binary);
    if (debug && debug->build_id() == build_id) return debug;
    if (debug) note_other_build(path, binary);
  }
  return std::nullopt;
}

bool has_checksum(const ElfFile& file, std::uint32_t expected) {
  if (file.size() > kMaxSectionBytes) return false;
  uLong checksum = 0;
  for (std::uint64_t offset = 0; offset < file.size(); offset += kChecksumBlockBytes) {
    const auto block = file.read(offset, std::min(kChecksumBlockBytes, file.size() - offset));
    if (!block) return false;
    checksum = crc32_z(checksum, block->data(), block->size());
  }
  return checksum == expected;
}

std::vector<std::uint8_t> read_link(const ElfFile& file, std::string_view section_name) {
  const Section* section = file.section(section_name);
  if (!section || section->size > kMaxLinkBytes) return {};
  auto bytes = file.read(*section);
  return bytes ? bytes.take() : std::vector<std::uint8_t>();
}

std::optional<ElfFile> find_by_link(const std::string& root, Binary& binary) {
  const ElfFile& file = binary.file;
  const auto link = read_link(file, ".gnu_debuglink");
  ByteReader reader(link);
  const std::string_view name = reader.c_string();
  reader.take(-reader.address() & 3);
  const auto checksum = reader.read<std::uint32_t>();
  if (reader.failed()) return std::nullopt;
  const std::string folder = binary.folder();
  for (const std::string& place : {folder, folder + ".debug/", kDebugFolder + folder}) {
    const std::string path = place + std::string(name);
    auto debug = path == binary.path ? std::nullopt : open_if_there(root, path, binary);
    if (debug && debug->has_damaged_sections())
      binary.debug_problems.push_back(Error(path + " is damaged").with_hint(kInstallTheRightOne));
    if (!debug || !(has_dwarf(*debug) || debug->section(".symtab"))) continue;
    if (file.build_id().empty() ? has_checksum(*debug, checksum) : debug->build_id() == file.build_id()) return debug;
    note_other_build(path, binary);
  }
  return std::nullopt;
}

std::optional<ElfFile> find_shared_debug(const std::string& root, Binary& binary) {
  const std::string build_id = shared_debug_id(binary.debug_or_file());
  if (build_id.empty()) return std::nullopt;
  const auto link = read_link(binary.debug_or_file(), ".gnu_debugaltlink");
  const std::string path(ByteReader(link).c_string());
  auto shared = open_elf(root, path.starts_with('/') ? path : binary.folder() + path);
  if (shared && shared->build_id() == build_id) return shared.take();
  return find_by_build_id(build_id, root, binary);
}

// MiniDebugInfo: an ELF file, packed with xz, that has the functions which the dynamic symbols leave out.
Result<ElfFile> unpack_mini_debug(const ElfFile& file, const Section& section) {
  UniqueFd unpacked = LB_TRY(make_memory_file("debugdata"));
  std::uint64_t size = 0;
  LB_TRY(inflate_from(file, section.offset, section.size, Packing::kXz, [&](Bytes piece) -> Status {
    if ((size += piece.size()) > kMaxMiniDebugBytes)
      return Error("it unpacks to more than the limit of " + format_bytes(kMaxMiniDebugBytes));
    return write_all(unpacked.get(), {reinterpret_cast<const char*>(piece.data()), piece.size()});
  }));
  return ElfFile::open(std::move(unpacked));
}

void find_debug_file(const std::string& root, Binary& binary) {
  binary.debug = find_by_build_id(binary.file.build_id(), root, binary);
  if (!binary.debug) binary.debug = find_by_link(root, binary);
  if (binary.debug) binary.debug_problems.clear();
  if (binary.debug && binary.debug->has_damaged_sections())
    binary.debug_problems.push_back(Error("its debug file is damaged").with_hint(kInstallTheRightOne));
  const Section* packed = binary.debug ? nullptr : binary.file.section(".gnu_debugdata");
  if (!packed) return;
  if (auto mini = unpack_mini_debug(binary.file, *packed)) {
    binary.debug = mini.take();
  } else {
    binary.debug_problems.push_back(mini.error().with_context(packed->name).with_hint(kInstallTheRightOne));
  }
}

// Finds the files that the binary's DWARF refers to.
void find_companions(Binary& binary, const std::string& root) {
  binary.shared_debug = find_shared_debug(root, binary);
  // Split units keep their addresses here, so without it there are none.
  if (!debug_section(binary.debug_or_file(), ".debug_addr")) return;
  binary.root = UniqueFd(open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  for (const std::string& path : {binary.path, fmt::format("{}/{}", kDebugFolder, base_name(binary.path))}) {
    if (!binary.package) binary.package = open_if_there(root, path + ".dwp", binary);
  }
}

}  // namespace

const Section* debug_section(const ElfFile& file, std::string_view name) {
  const Section* section = file.section(name);
  return section ? section : file.section(".z" + std::string(name.substr(1)));
}

bool is_build_id(std::string_view text) {
  return text.size() >= 4 && text.size() <= 2 * kMaxBuildIdBytes &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string build_id_path(const std::string& build_id) {
  return "/.build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2) + ".debug";
}

std::string shared_debug_id(const ElfFile& debug) {
  const auto link = read_link(debug, ".gnu_debugaltlink");
  ByteReader reader(link);
  reader.c_string();
  return fmt::format("{:02x}", fmt::join(reader.rest(), ""));
}

Result<ElfFile> open_elf(const std::string& root, const std::string& path) {
  auto elf = ElfFile::open(LB_TRY(open_regular_file_in(root, path)));
  return elf ? std::move(elf) : elf.error().with_context(path);
}

Result<Binary> open_binary(UniqueFd file, const std::string& path, const std::string& root) {
  ElfFile elf = LB_TRY(ElfFile::open(std::move(file)));
  Binary binary{.path = path, .file = std::move(elf)};
  if (!has_dwarf(binary.file)) find_debug_file(root, binary);
  find_companions(binary, root);
  return binary;
}

}  // namespace livebytes
