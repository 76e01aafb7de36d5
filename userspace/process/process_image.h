// A process's address space and the files behind it, wherever they are read from: a live process, or a core file.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/unique_fd.h"

namespace livebytes {

struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  bool shared = false;
  std::string path;  // without " (deleted)"
};

// For a path as the kernel gives it.
std::string without_deleted_mark(std::string_view path);

struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  [[nodiscard]] std::uint64_t size() const { return end - start; }
  [[nodiscard]] bool contains(std::uint64_t address) const { return address >= start && address < end; }
  auto operator<=>(const AddressRange&) const = default;
};

// The smallest page of any CPU. A larger page counts as several.
inline constexpr std::uint64_t kPageBytes = 4096;

enum class PageState : std::uint8_t {
  kAbsent,  // never touched, or given back
  kSwapped,
  kOwn,
  kOfFile,  // or of shared memory
};

inline bool is_in_memory(PageState page) { return page >= PageState::kOwn; }

class ProcessImage {
 public:
  virtual ~ProcessImage() = default;

  // In order of address.
  [[nodiscard]] virtual Result<std::vector<Mapping>> mappings() const = 0;
  // The very file that is mapped, even if it has since been replaced or deleted.
  [[nodiscard]] virtual Result<UniqueFd> open_file(const Mapping& mapping) const = 0;
  // The folder that the process's own paths start from.
  [[nodiscard]] virtual std::string root() const = 0;

  // The state of each page from the one that holds `address`.
  virtual Status survey(std::uint64_t address, std::span<PageState> pages) const = 0;
  // No page from `address` up to this one is in memory.
  [[nodiscard]] virtual std::uint64_t skip_empty(std::uint64_t address) const { return address; }
  // Only for pages that a survey has shown in memory, as reading any other would make a live process larger.
  virtual Status read_surveyed(std::uint64_t address, std::span<std::uint8_t> bytes) const = 0;

  [[nodiscard]] Result<bool> is_present(std::uint64_t address) const;
  // Fails unless every page of the range is in memory.
  Status read(std::uint64_t address, std::span<std::uint8_t> bytes) const;
};

}  // namespace livebytes
