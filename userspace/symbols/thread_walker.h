// Walks the stack of a thread that stands still, with libdw, which also knows the other CPU's registers.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "elf/elf_file.h"

struct Dwfl;

namespace livebytes {

class ThreadWalker {
 public:
  using WordReader = std::function<std::optional<std::uint64_t>(std::uint64_t address)>;
  struct Walk {
    std::vector<std::uint64_t> addresses;  // innermost first; each within its instruction or call
    bool complete = false;
  };
  struct File {
    const ElfFile* file;
    std::uint64_t bias;
  };

  ThreadWalker(std::span<const File> files, WordReader read);
  ThreadWalker(const ThreadWalker&) = delete;
  ThreadWalker& operator=(const ThreadWalker&) = delete;
  ~ThreadWalker();

  // The registers are in the order of their DWARF numbers.
  Walk walk(std::span<const std::uint64_t> registers, std::uint64_t pc);

 private:
  friend struct WalkerCallbacks;

  WordReader read_;
  Dwfl* session_;
  bool is_attached_ = false;
  std::span<const std::uint64_t> registers_;
  std::uint64_t pc_ = 0;
};

}  // namespace livebytes
