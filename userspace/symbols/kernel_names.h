// Names the frames of the kernel and its modules.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <unordered_map>

#include "base/clock.h"
#include "model/frame.h"
#include "model/warning.h"

namespace livebytes {

struct KernelSymbol {
  std::uint64_t address = 0;
  std::string name;
  std::string module;  // "kernel" outside modules
};

// Empty if it cannot be read.
std::string read_kallsyms();
// Of a function or a variable outside modules. 0 if it is not listed, or its address is hidden.
std::uint64_t address_in_kallsyms(std::string_view text, std::string_view name);
// The functions in the text of /proc/kallsyms, by address. Those whose address is hidden are left out.
std::vector<KernelSymbol> parse_kallsyms(std::string_view text);

// It reads the kernel's symbols when they are first needed.
class KernelNames {
 public:
  // For the return addresses of a stack that a BPF program took. The program's own frames are left out.
  Frames name(std::span<const std::uint64_t> addresses);
  // Set if the kernel hides its addresses from this process.
  [[nodiscard]] std::optional<Warning> warning() const;

 private:
  struct FreeCache {
    void operator()(void* cache) const;
  };

  void read_symbols();
  std::optional<KernelSymbol> find(std::uint64_t address);
  FrameRef frame_at(std::uint64_t address);

  std::unique_ptr<void, FreeCache> cache_;  // bcc's
  std::vector<KernelSymbol> symbols_;       // where bcc refuses
  std::optional<Duration> read_at_;
  bool has_named_any_ = false;
  std::unordered_map<std::uint64_t, FrameRef> frames_;
  std::map<std::string, std::shared_ptr<const Module>> modules_;
};

}  // namespace livebytes
