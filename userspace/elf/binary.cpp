#include "elf/binary.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>

#include "base/byte_reader.h"
#include "base/files.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kMaxLinkBytes = 4096;
constexpr std::uint64_t kChecksumBlockBytes = 1 << 20;

std::optional<ElfFile> open_elf(const std::string& root, const std::string& path) {
  auto file = open_regular_file_in(root, path);
  if (!file) return std::nullopt;
  auto elf = ElfFile::open(file.take());
  return elf ? std::optional(elf.take()) : std::nullopt;
}

std::optional<ElfFile> find_by_build_id(const std::string& build_id, const std::string& root) {
  if (build_id.size() < 4) return std::nullopt;
  const std::string path = "/usr/lib/debug/.build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2) + ".debug";
  for (const std::string& place : {root, std::string("/")}) {
    auto debug = open_elf(place, path);
    if (debug && debug->build_id() == build_id) return debug;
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

std::optional<ElfFile> find_by_link(const ElfFile& file, const std::string& folder, const std::string& root) {
  const auto link = read_link(file, ".gnu_debuglink");
  ByteReader reader(link);
  const std::string_view name = reader.c_string();
  reader.take(-reader.address() & 3);
  const auto checksum = reader.read<std::uint32_t>();
  if (reader.failed()) return std::nullopt;
  for (const std::string& place : {folder, folder + ".debug/", "/usr/lib/debug" + folder}) {
    auto debug = open_elf(root, place + std::string(name));
    if (!debug || !(debug->section(".debug_info") || debug->section(".symtab"))) continue;
    if (file.build_id().empty() ? has_checksum(*debug, checksum) : debug->build_id() == file.build_id()) return debug;
  }
  return std::nullopt;
}

std::optional<ElfFile> find_shared_debug(const ElfFile& debug, const std::string& folder, const std::string& root) {
  const auto link = read_link(debug, ".gnu_debugaltlink");
  ByteReader reader(link);
  const std::string path(reader.c_string());
  if (reader.failed()) return std::nullopt;
  const std::string build_id = fmt::format("{:02x}", fmt::join(reader.rest(), ""));
  auto shared = open_elf(root, path.starts_with('/') ? path : folder + path);
  if (shared && shared->build_id() == build_id) return shared;
  return find_by_build_id(build_id, root);
}

}  // namespace

Result<Binary> open_binary(UniqueFd file, const std::string& path, const std::string& root) {
  Binary binary{.path = path, .file = LB_TRY(ElfFile::open(std::move(file)))};
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  if (!binary.file.section(".debug_info")) {
    binary.debug = find_by_build_id(binary.file.build_id(), root);
    if (!binary.debug) binary.debug = find_by_link(binary.file, folder, root);
  }
  binary.shared_debug = find_shared_debug(binary.debug_or_file(), folder, root);
  return binary;
}

}  // namespace livebytes
