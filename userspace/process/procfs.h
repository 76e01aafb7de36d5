// What /proc tells of a process. Any id of its threads serves, which matters once its first thread has ended.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/unique_fd.h"
#include "process/process_image.h"

namespace livebytes {

struct ProcessStatus {
  std::string comm;
  int pid = 0;  // of the process, also when asked about a thread
  int parent = 0;
  bool ended = false;  // this thread is a zombie
  bool has_memory = false;
  int own_pid = 0;  // in its own pid namespace
  std::uint64_t rss_bytes = 0;
  std::uint64_t anonymous_bytes = 0;
  std::uint64_t shared_bytes = 0;
  std::uint64_t swapped_bytes = 0;
  std::uint64_t page_table_bytes = 0;
  std::uint64_t writable_bytes = 0;
  std::uint64_t address_space_bytes = 0;
  std::uint32_t threads = 0;
  std::uint64_t code_bytes = 0;  // of all mappings that can be run and not written
};

bool is_file_code(const Mapping& mapping);

std::string proc_path(int id, std::string_view name);
bool proc_matches_own_namespace();

// Lines that make no sense are passed over.
std::vector<Mapping> parse_maps(std::string_view text);
ProcessStatus parse_status(std::string_view text);

Result<ProcessStatus> read_status(int id);
std::optional<Duration> read_cpu_time(int pid);
Result<Duration> read_age(int pid);
// Whether it runs, and is the process that had this pid at that time on the monotonic clock.
bool has_run_since(int pid, Duration time);
std::optional<std::string> read_comm(int pid);

// The perf map that the process's JIT compiler writes, unless it is one that an earlier process left.
Result<UniqueFd> open_perf_map(int id);

// Whether the thread has neither ended nor given up its memory.
bool still_runs(int tid);
// The first thread if it still runs, else another that does, other than `except`.
std::optional<int> find_live_thread(int pid, int except = 0);

// Whether every thread is past its exit. One that has only given up its memory is not.
bool has_ended(int pid);
// Whether a thread that is stopped at its exit leaves the rest of its process running.
bool is_exiting_alone(int tid);
bool is_exiting_its_process(int tid);

// The values that the process has left with the kernel's epoll, which may be its only pointers to some blocks.
std::vector<std::uint64_t> read_epoll_data(int id);

// What the machine could still give to a program, without swapping.
std::optional<std::uint64_t> read_available_memory();

// What the kernel counts of its own: slabs, vmalloc, per-CPU memory and page tables.
std::uint64_t read_kernel_memory();
// vm.max_map_count, or 0.
std::uint32_t read_most_mappings();

// Children before grandchildren.
std::vector<int> find_descendants(const std::vector<int>& pids);

}  // namespace livebytes
