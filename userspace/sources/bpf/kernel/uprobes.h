// Attaches probes to one file in one process, by the best means that the kernel has.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <span>
#include <thread>
#include <unordered_map>

#include "base/unique_fd.h"
#include "sources/bpf/kernel/programs.h"
#include "sources/bpf/plan/probe_plan.h"

namespace livebytes {

// The probes stay until this is destroyed.
struct Link {
  UniqueFd multi;
  std::unique_ptr<bpf_link, DestroyLink> perf;
};

// Probes are attached through one thread, and reach all threads of its process for as long as it lives.
struct Anchor {
  int pid = 0;
  int tid = 0;
};

class Uprobes {
 public:
  explicit Uprobes(const Programs& programs) : programs_(programs) {}
  ~Uprobes();

  // `others` is how many other processes have the same probes.
  Result<std::vector<Link>> attach(int file, std::span<const PlannedProbe> probes, Anchor anchor,
                                   std::size_t others = 0);
  [[nodiscard]] bool uses_perf_events(Anchor anchor) const;

  // In the background: the kernel waits out a grace period for each link, which takes tens of milliseconds.
  void detach(std::vector<Link> links);

  // Where the kernel has no cookies, it must be told what the probe at each runtime address means.
  Status describe(std::uint32_t slot, std::uint64_t address, const lb_point& point);
  void forget(std::uint32_t slot, std::uint64_t address);

 private:
  // Enters the point in the kernel's table. Equal points share an entry, which is kept for good.
  Result<std::uint32_t> number_of(const lb_point& point);
  Status attach_perf_events(const std::string& path, std::span<const PlannedProbe> probes, int tid,
                            std::vector<Link>& links);
  Status attach_multi_links(const std::string& path, std::span<const PlannedProbe> probes, int pid, bool alone,
                            std::vector<Link>& links);
  void close_links();

  const Programs& programs_;
  std::unordered_map<std::string, std::uint32_t> point_numbers_;  // by their bytes
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Link> closing_;
  std::size_t idle_threads_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> detach_threads_;
};

}  // namespace livebytes
