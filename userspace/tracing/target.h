// One program in one process, from when it is first seen until it exits or execs.
#pragma once

#include <set>

#include "abi/events.h"
#include "aggregate/updates.h"
#include "process/memory_limit.h"
#include "tracing/attachment.h"
#include "tracing/budget.h"
#include "tracing/code_map.h"
#include "tracing/cost_meter.h"
#include "tracing/python_reader.h"
#include "tracing/view_tables.h"

namespace livebytes {

struct TargetOptions {
  std::uint32_t sample_bytes = 0;
  ViewSet views;
  std::optional<double> max_overhead;  // as a share of each process's CPU time
};

// What all targets share.
struct TargetContext {
  Kernel& kernel;
  BinaryCache& binaries;
  UpdateQueue& updates;
  TargetOptions options;
  Duration started;
  std::uint32_t last_process_id = 0;
  // By the text of /proc/PID/cgroup, for one round of measuring.
  std::map<std::string, std::optional<MemoryLimit>> limits;
  Attachment::Crowds crowds;
};

class Target {
 public:
  struct Origin {
    int pid = 0;
    std::uint32_t slot = 0;
    std::string comm;
    bool held = false;                       // it waits for us before it runs new code
    bool dormant = false;                    // there is nothing of its own to trace until it execs
    bool forked = false;                     // it has its parent's blocks
    std::unique_ptr<Attachment> attachment;  // from before an exec
  };

  Target(TargetContext& context, Origin origin);
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target();

  [[nodiscard]] int pid() const { return process_.pid; }
  [[nodiscard]] std::uint32_t slot() const { return slot_; }
  [[nodiscard]] bool held() const { return held_; }
  [[nodiscard]] bool is_anchor(int tid) const { return attachment_ && attachment_->anchor().tid == tid; }
  [[nodiscard]] const Process& process() const { return process_; }

  // `waiting` tells whether the thread that mapped the code is held until refresh has run.
  void note_new_code(bool waiting);
  // Brings tables and probes up to date with the process's code.
  void refresh();
  void add_site(const lb_site_event& event, std::span<const __u64> frames);
  void add_code_part(const lb_code_event& event, Bytes object);
  // `ended` tells whether the anchor thread is gone already, rather than about to go.
  void replace_anchor(bool ended);

  // Reads its memory and CPU time. Returns whether it still runs.
  bool measure();
  // Reads its memory for the last time, as its interpreter is about to free most of it.
  void begin_shutdown();
  // Makes its tables keep what they hold now.
  void freeze() { tables_.freeze(); }
  // Takes off the probes that the budget does not pay for.
  void close_window();
  // Marks its figures, if the probes have begun to sample more coarsely so as not to fill a table.
  void note_coarsened();
  void finish(const Exit& exit, Duration when);
  // For an exec. Returns the probes, if the next program can use them.
  std::unique_ptr<Attachment> discard();

 private:
  [[nodiscard]] int live_thread() const { return attachment_ ? attachment_->anchor().tid : pid(); }
  Status update_code();
  void add_binary(const CodeMap::Added& code);
  void attach(const std::shared_ptr<const LoadedBinary>& loaded);
  [[nodiscard]] ViewSet probe_views() const;
  void open_tables(const ViewSet& views);
  void keep_to_budget(const CostReading& from, const CostReading& to);
  void open_window();
  [[nodiscard]] ViewSet windowed_views() const;
  void identify();
  void read_limit();
  void look_for_perf_map();
  void warn(Warning warning);
  void note_neighbours();
  void publish();

  TargetContext& context_;
  const std::uint32_t slot_;
  const bool held_;
  const bool dormant_;
  const bool forked_;
  Process process_;
  CodeMap code_;
  ViewTables tables_;
  CostMeter meter_;
  std::optional<Budget> budget_;
  std::optional<Duration> window_start_;  // unset between windows
  std::string cgroups_;
  std::unique_ptr<Attachment> attachment_;
  // Also those since unloaded, whose module numbers its stacks still use.
  std::set<std::shared_ptr<const LoadedBinary>> binaries_;
  std::optional<PythonReader> python_;
  bool stale_ = true;
  bool ran_ahead_;  // it may have run code that has no probes yet
  bool tables_open_ = false;
  ViewSet probed_views_;
  bool shutting_down_ = false;
  bool hides_heap_ = false;
  bool runs_jit_code_ = false;
  bool has_perf_map_ = false;
};

}  // namespace livebytes
