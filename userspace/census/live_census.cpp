#include "census/live_census.h"

#include <cerrno>
#include <thread>

#include "census/python_process.h"
#include "process/live_process.h"
#include "process/pause.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

Result<Census> with_cause(Result<Census> census, int tid, const CensusProgress& progress) {
  if (census || progress.cancelled) return census;
  const int code = census.error().code();
  if (!still_runs(tid)) return Error("it has ended");
  if (code != EACCES && code != EPERM) return census;
  return census.error().with_hint("reading a process takes root or CAP_SYS_PTRACE, or its own user where Yama allows");
}

class NoSink : public BlockSink {
 public:
  void add(std::uint64_t /*address*/, std::uint64_t /*size*/) override {}
  bool remove(std::uint64_t /*address*/, std::uint64_t /*size*/) override { return true; }
};

// Only the allocators' own figures, which is quicker than a census and takes no memory.
Result<std::optional<AllocatorAccount>> measure_allocators(const ProcessImage& image, ReadingProgress& progress) {
  Memory memory(image, progress);
  LB_TRY(memory.refresh());
  Modules modules(image);
  modules.refresh(memory);
  NoSink sink;
  const auto python = find_python(memory, modules);
  const Heaps heaps = Allocators(modules, {}).find(memory, sink, false, python && *python);
  LB_TRY(memory.status());
  return heaps.account;
}

}  // namespace

Result<Census> take_census_of_stopped(const std::vector<ThreadState>& threads, const LiveCensusOptions& options,
                                      CensusProgress& progress) {
  if (threads.empty()) return Error("it has ended");
  const int tid = threads.front().tid;
  const LiveProcess process(tid);
  const CensusSubject subject{.image = process,
                              .threads = [&] { return threads; },
                              .epoll_data = [=] { return read_epoll_data(tid); },
                              .list_blocks = options.list_blocks};
  return with_cause(take_census(subject, options, progress), tid, progress);
}

Result<Census> take_live_census(int pid, const LiveCensusOptions& options, CensusProgress& progress) {
  const std::optional<int> tid = find_live_thread(pid);
  Result<Census> census = Error("it has ended");
  if (!tid) return census;
  if (options.pauses) {
    LB_TRY(
        while_paused(pid, [&](const auto& threads) { census = take_census_of_stopped(threads, options, progress); }));
    return census;
  }
  const auto threads = [&] {
    std::vector<ThreadState> found = read_threads(pid);
    if (options.read_registers) options.read_registers(pid, found);
    return found;
  };
  const LiveProcess process(*tid);
  const CensusSubject subject{.image = process,
                              .threads = threads,
                              .cpu_time = [=] { return read_cpu_time(pid); },
                              .epoll_data = [&] { return read_epoll_data(*tid); },
                              .list_blocks = options.list_blocks};
  return with_cause(take_census(subject, options, progress), *tid, progress);
}

bool stays_free(int pid, std::uint64_t free_bytes, ReadingProgress& progress) {
  // Uneven, so as not to fall in step with the program.
  for (const int milliseconds : {70, 110, 170, 230, 190, 130, 100}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    const auto account = measure_allocators(LiveProcess(find_live_thread(pid).value_or(pid)), progress);
    if (!account || !*account || (*account)->all_free_bytes() < free_bytes / 4 * 3) return false;
  }
  return true;
}

}  // namespace livebytes
