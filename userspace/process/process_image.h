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

class ProcessImage {
 public:
  virtual ~ProcessImage() = default;

  // In order of address.
  [[nodiscard]] virtual Result<std::vector<Mapping>> mappings() const = 0;
  // The very file that is mapped, even if it has since been replaced or deleted.
  [[nodiscard]] virtual Result<UniqueFd> open_file(const Mapping& mapping) const = 0;
  // The folder that the process's own paths start from.
  [[nodiscard]] virtual std::string root() const = 0;

  // Whether the page at `address` is in memory.
  [[nodiscard]] virtual Result<bool> is_present(std::uint64_t address) const = 0;
  // Fails unless every page of the range is present, as reading any other would make a live process larger.
  virtual Status read(std::uint64_t address, std::span<std::uint8_t> bytes) const = 0;
};

}  // namespace livebytes
