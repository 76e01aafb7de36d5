// Names the addresses of one binary. Nothing is read until the first question, and only one thread may ask.
#pragma once

#include <memory>
#include <unordered_map>

#include "elf/binary.h"
#include "golang/function_table.h"
#include "model/frame.h"
#include "model/warning.h"
#include "symbols/debug_info.h"
#include "symbols/debuginfod.h"

namespace livebytes {

class Symbolizer {
 public:
  Symbolizer(std::shared_ptr<const Binary> binary, bool is_interpreter,
             std::shared_ptr<DebugDownload> download = nullptr);
  // For a module of a recording. `binary` is any file of its build, or null.
  Symbolizer(std::shared_ptr<const Module> module, std::shared_ptr<const Binary> binary,
             std::shared_ptr<DebugDownload> download);

  // At least one frame; more where functions were inlined.
  const Frames& frames_at(std::uint64_t address);

  // Whether the frames given so far may yet get better names.
  [[nodiscard]] bool awaits_download() const { return loaded_ && download_; }
  // Takes a debug file that has arrived. The result grows whenever frames that were given have become stale.
  std::uint32_t refresh();

  // Why frames that were asked for lack names or lines, where debug information exists for them.
  [[nodiscard]] std::vector<Warning> warnings() const;

 private:
  struct Function {
    std::uint64_t address;
    std::uint64_t name_offset;
    std::uint32_t size;
    std::uint8_t rank;  // among aliases, the lowest is the name that people know
    bool in_debug_file;
  };

  [[nodiscard]] Frames frames_of(std::vector<SourcePlace> places, Language language, std::uint64_t address) const;
  Status take_download();
  void load();
  std::string symbol_at(std::uint64_t address);

  std::shared_ptr<const Binary> binary_;
  std::shared_ptr<const Module> module_;
  std::shared_ptr<DebugDownload> download_;
  std::uint32_t version_ = 0;
  std::optional<Error> problem_;
  std::optional<golang::FunctionTable> go_table_;
  bool loaded_ = false;
  std::vector<Function> functions_;
  std::unique_ptr<DebugInfo> debug_info_;
  std::unordered_map<std::uint64_t, Frames> cache_;
};

}  // namespace livebytes
