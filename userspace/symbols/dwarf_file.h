// Opens an untrusted file for libdw, guarding against what libdw does not check itself.
#pragma once

#include <elfutils/libdw.h>

#include <deque>
#include <memory>

#include "elf/elf_file.h"

namespace livebytes {

class DwarfFile {
 public:
  explicit DwarfFile(const ElfFile& file);

  // Null if it cannot be read.
  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }
  // Reading a mapping of a file that has shrunk raises SIGBUS.
  [[nodiscard]] bool intact() const;

 private:
  [[nodiscard]] bool inflates_within_limit() const;
  void terminate_strings();

  const ElfFile& file_;
  std::deque<std::string> copies_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
};

}  // namespace livebytes
