// The pages and kernel blocks that have outlived their processes, which are shown as their cgroups'.
#pragma once

#include "session/snapshot_builder.h"
#include "sources/bpf/count/block_tally.h"
#include "sources/bpf/count/frame_namer.h"

namespace livebytes {

bool is_empty(const ProbedTable& table);
// The kernel tells of an exit before it closes the process's files. Only afterwards does it show what is left.
void await_closed_files(int pid, Duration ended_at);

// For the rows of a process that has ended: they show what its end freed, as the rest is no longer its own.
void keep_what_went_with_it(std::vector<Stack>& rows, const ProbedTable& table, const KernelCounters& kernel);

class Leftovers {
 public:
  Leftovers(SiteRegistry& registry, KernelCounters& kernel) : registry_(registry), kernel_(kernel) {}

  // Opens the table again, unless it holds nothing. Its sites are named now, while the process's code is known.
  void adopt(TableId id, const std::string& cgroup_lines, FrameNamer& namer);
  void report(SnapshotBuilder& builder, const Tallies& tallies);

 private:
  struct Heir {
    std::vector<TableId> tables;
    std::map<View, Stack> freed;  // the totals of the sites that have gone
  };

  // The same stack of two processes gets the same frames.
  std::shared_ptr<const Frames> intern(const std::shared_ptr<const Frames>& frames);
  void drop_empty_sites(ProbedTable& table, Heir* heir);
  std::vector<Table> take_tables(const std::string& cgroup_lines, Heir& heir, const Tallies& tallies);

  SiteRegistry& registry_;
  KernelCounters& kernel_;
  std::map<std::string, Heir> heirs_;  // by the text of /proc/PID/cgroup
  std::unordered_map<std::uint64_t, std::weak_ptr<const Frames>> stacks_;
};

}  // namespace livebytes
