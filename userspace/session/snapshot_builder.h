// Gathers what each source knows into one snapshot.
#pragma once

#include <map>
#include <utility>

#include "model/snapshot.h"

namespace livebytes {

// One view of one owner. With no rows, it says that the owner holds nothing in that view.
struct Table {
  View view;
  Owner owner;
  std::vector<Stack> rows;  // an id need only be unique within its source; the builder sets `view` and `owner`
};

// What ended processes have left in the cgroup that their /proc/PID/cgroup named. The tables have no owner yet.
struct Leavings {
  std::string cgroup_lines;
  std::vector<Table> tables;
};

class SnapshotBuilder {
 public:
  // `previous` may be null. Its cgroups keep their ids.
  SnapshotBuilder(Snapshot blank, const Snapshot* previous, std::uint32_t& last_cgroup_id);

  // Call before each source, in the same order every time.
  void begin_source(const ViewSet& views);

  // An owner comes before whatever names it.
  void add(Process process);
  // Sets the id. Several sources may add the same path, and the first one's figures stand.
  CgroupId add(Cgroup cgroup);

  [[nodiscard]] Duration elapsed() const { return snapshot_.elapsed; }

  // For a source that adds to what earlier ones know.
  std::map<ProcessId, Process>& processes() { return processes_; }
  [[nodiscard]] const Cgroup& cgroup(CgroupId id) const { return cgroups_.at(id); }

  void add(Table table);
  // They wait for the source that knows the cgroups.
  void add(Leavings leavings) { leavings_.push_back(std::move(leavings)); }
  std::vector<Leavings> take_leavings() { return std::exchange(leavings_, {}); }
  void add(Window window) { snapshot_.windows.push_back(std::move(window)); }
  void add(Finding finding) { snapshot_.findings.push_back(std::move(finding)); }
  void warn(Warning warning) { add_once(snapshot_.warnings, std::move(warning)); }
  // Counts a loss, unless it is of nothing. The warning's message follows the count.
  void lose(std::uint64_t Lost::*total, std::uint64_t count, const Warning& warning);

  void note_sampling(std::uint64_t sample_bytes);
  // Memory that the source takes outside the tracer's RSS.
  void add_tracer_memory(std::uint64_t bytes) { snapshot_.tracer_memory_bytes += bytes; }

  Snapshot take();

 private:
  Snapshot snapshot_;
  ViewSet views_;
  std::map<ProcessId, Process> processes_;
  std::map<CgroupId, Cgroup> cgroups_;
  std::map<std::string, CgroupId> cgroup_ids_;
  std::vector<Leavings> leavings_;
  std::uint32_t& last_cgroup_id_;
  std::uint64_t sources_begun_ = 0;
};

}  // namespace livebytes
