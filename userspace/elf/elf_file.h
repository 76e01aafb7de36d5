// An open ELF file. Its headers are read once; all else is read on demand, from any thread, within limits.
#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/unique_fd.h"

namespace livebytes {

enum class Cpu : std::uint8_t { kX86, kArm64 };

#if defined(__aarch64__)
inline constexpr Cpu kHostCpu = Cpu::kArm64;
#else
inline constexpr Cpu kHostCpu = Cpu::kX86;
#endif

inline constexpr std::uint64_t kMaxBinaryBytes = 16ULL << 30;
// The most that is read of one section.
inline constexpr std::uint64_t kMaxSectionBytes = 512ULL << 20;
inline constexpr std::size_t kMaxBuildIdBytes = 64;

struct Segment {
  std::uint32_t type = 0;
  bool executable = false;
  std::uint64_t offset = 0;
  std::uint64_t address = 0;
  std::uint64_t size = 0;  // in the file
  std::uint64_t memory_size = 0;
  bool writable = false;
};

struct Section {
  std::string name;
  std::uint32_t type = 0;
  std::uint32_t link = 0;
  std::uint64_t offset = 0;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  bool compressed = false;
};

// Accepts 64-bit x86 and arm files.
Result<Cpu> check_header(const Elf64_Ehdr& header);

class ElfFile {
 public:
  static Result<ElfFile> open(UniqueFd file);

  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] Cpu cpu() const { return cpu_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t entry() const { return entry_; }
  [[nodiscard]] const std::string& build_id() const { return build_id_; }
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] bool has_damaged_sections() const { return damaged_sections_; }
  // Fails once the file has been written to, as its headers may then no longer describe it.
  Status check_unchanged() const;

  // These find only what has bytes in the file.
  [[nodiscard]] const Section* section(std::string_view name) const;
  [[nodiscard]] const Segment* segment_of_type(std::uint32_t type) const;
  [[nodiscard]] const Segment* segment_at(std::uint64_t address) const;
  [[nodiscard]] std::optional<std::uint64_t> offset_of(std::uint64_t address) const;

  // The bias of a mapping of this file's code: what to add to an ELF address to get the runtime one.
  [[nodiscard]] std::optional<std::uint64_t> bias_of(std::uint64_t start, std::uint64_t end,
                                                     std::uint64_t offset) const;

  [[nodiscard]] Result<std::vector<std::uint8_t>> read(std::uint64_t offset, std::uint64_t size) const;
  [[nodiscard]] Result<std::vector<std::uint8_t>> read(const Section& section) const;
  // Reads up to `size` bytes at an ELF address, stopping at the end of its segment. Empty on failure.
  [[nodiscard]] std::vector<std::uint8_t> read_memory(std::uint64_t address, std::uint64_t size) const;

 private:
  ElfFile() = default;
  void read_build_id();

  UniqueFd file_;
  Cpu cpu_ = kHostCpu;
  std::uint64_t size_ = 0;
  std::pair<std::int64_t, std::int64_t> written_at_;
  std::uint64_t entry_ = 0;
  std::string build_id_;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
  bool damaged_sections_ = false;
};

}  // namespace livebytes
