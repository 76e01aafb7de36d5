// Names the frames of one process, and puts its Python frames in the place of the native ones that run them.
#pragma once

#include <unordered_map>

#include "sources/bpf/count/code_objects.h"
#include "symbols/perf_map.h"
#include "symbols/symbolizer.h"

namespace livebytes {

class FrameNamer {
 public:
  void add_module(std::uint32_t module, std::shared_ptr<Symbolizer> symbolizer,
                  std::shared_ptr<const Interpreter> interpreter);
  CodeObjects& code() { return code_; }
  void set_perf_map(UniqueFd file) { perf_map_.emplace(std::move(file)); }

  // Also takes the debug files that have arrived.
  void learn_names();
  // Adds why frames so far lack names or lines.
  void add_warnings(std::vector<Warning>& warnings) const;
  // It changes when frames may have new names.
  [[nodiscard]] std::uint32_t names_version() const { return names_version_; }

  struct Named {
    Frames frames;
    Labels labels;
    bool can_change = false;
    bool awaits_names = false;
  };
  Named name(std::span<const std::uint64_t> words, bool complete);

 private:
  // The Python frames that each native frame runs, by its index. Those after the last found no native frame.
  using Placed = std::vector<Frames>;

  void name_native(std::uint64_t word, Named& named);

  [[nodiscard]] bool lies_in(const std::vector<CodeRange>& interpreter_code, std::uint64_t word) const;
  void place_by_eval_frames(std::span<const std::uint64_t> native, bool complete, Placed& placed) const;

  std::unordered_map<std::uint32_t, std::shared_ptr<Symbolizer>> modules_;
  std::optional<PerfMap> perf_map_;
  std::uint32_t names_version_ = 0;
  std::uint32_t debug_versions_ = 0;  // the sum of its modules'
  std::shared_ptr<const Interpreter> interpreter_;
  std::uint32_t interpreter_module_ = 0;
  CodeObjects code_;
};

}  // namespace livebytes
