// The code of one process as the aggregator needs it for naming: its binaries, its CPython and its JIT's perf map.
#pragma once

#include <set>

#include "sources/bpf/follow/code_map.h"
#include "sources/bpf/follow/python_reader.h"
#include "sources/bpf/follow/target_context.h"

namespace livebytes {

// Calls that take a `tid` read the process through that thread.
class TargetCode {
 public:
  TargetCode(TargetContext& context, ProcessId process, ProcessSlot& slot)
      : context_(context),
        process_(process),
        slot_(slot),
        map_(context.kernel, slot, !context.settings.plan.labels_objects) {}

  Result<CodeMap::Changes> refresh(int tid);

  void add_site(SiteFound site, int tid);
  void add_code_part(const lb_code_event& event, Bytes object, int tid);
  // A runtime may begin its map some time after its first JIT frame, or replace it.
  void look_for_perf_map(int tid);

  // Also those since unloaded, whose module numbers its stacks still use.
  [[nodiscard]] const std::set<ProbedBinaryRef>& binaries() const { return binaries_; }
  [[nodiscard]] const std::optional<PythonReader>& python() const { return python_; }
  [[nodiscard]] bool is_go() const { return is_go_; }
  // Whether it has an allocator that cannot be probed.
  [[nodiscard]] bool hides_heap() const { return hides_heap_; }

  // Whether the probes that it can get see its small objects being made.
  [[nodiscard]] bool has_births() const { return has_births_; }
  Status describe_births(bool is_wanted) { return map_.describe_births(is_wanted); }
  // For one whose Python has begun to shut down: whether that is over, in a program that only embeds it.
  [[nodiscard]] bool has_outlived_python(int tid) const;

 private:
  [[nodiscard]] bool is_in_allocator(std::uint64_t frame) const;
  void add_binary(const CodeMap::Added& code, int tid, std::vector<Warning>& caveats);

  TargetContext& context_;
  const ProcessId process_;
  ProcessSlot& slot_;
  CodeMap map_;
  std::set<ProbedBinaryRef> binaries_;
  std::optional<PythonReader> python_;
  bool has_jit_frames_ = false;
  std::optional<std::uint64_t> perf_map_inode_;
  bool is_go_ = false;
  bool hides_heap_ = false;
  bool has_births_ = false;
};

}  // namespace livebytes
