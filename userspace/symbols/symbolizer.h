// Names the addresses of one binary. Nothing is read until the first question, and only one thread may ask.
#pragma once

#include <memory>
#include <unordered_map>

#include "elf/binary.h"
#include "golang/function_table.h"
#include "model/frame.h"
#include "symbols/debug_info.h"

namespace livebytes {

class Symbolizer {
 public:
  Symbolizer(std::shared_ptr<const Binary> binary, bool is_interpreter);

  // At least one frame; more where functions were inlined.
  const Frames& frames_at(std::uint64_t address);

 private:
  struct Function {
    std::uint64_t address;
    std::uint64_t name_offset;
    std::uint32_t size;
    std::uint8_t rank;  // among aliases, the lowest is the name that people know
    bool in_debug_file;
  };

  // Empty outside Go's code.
  [[nodiscard]] Frames go_frames_at(std::uint64_t address) const;
  void load();
  [[nodiscard]] std::string symbol_at(std::uint64_t address) const;

  std::shared_ptr<const Binary> binary_;
  std::shared_ptr<const Module> module_;
  std::optional<golang::FunctionTable> go_table_;
  bool loaded_ = false;
  std::vector<Function> functions_;
  std::unique_ptr<DebugInfo> debug_info_;
  std::unordered_map<std::uint64_t, Frames> cache_;
};

}  // namespace livebytes
