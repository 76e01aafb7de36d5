#include "sources/bpf/follow/exit_checks.h"

#include <algorithm>

#include "abi/bound.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

// The other threads stop within microseconds, unless one is stuck in the kernel.
constexpr Duration kLongestWaitForThreads = std::chrono::milliseconds(200);

}  // namespace

BlockLister list_blocks_of(Kernel& kernel, TableId table, const TraceSettings& settings) {
  if (settings.sample_bytes != 0 || settings.max_overhead) return {};
  return [&kernel, table](BlockSink& sink) {
    return kernel.blocks.scan([&](const lb_block_key& key, const lb_block& block) {
      if (table_of(key) == table && !lb_is_bound(&block)) sink.add(key.address, block.size);
      return BlockFate::kKeep;
    });
  };
}

bool ExitChecks::keep_stopped(const Stop& stop, const Targets& targets) {
  // The wait would overdraw a budget, and keep a killed process's memory from those who need it.
  if ((settings_.max_overhead && !settings_.tells_every_loss) || is_exiting_alone(stop.tid) || stop.is_killed())
    return false;
  const auto status = read_status(stop.tid);
  const Target* target = status ? targets.find(status->pid) : nullptr;
  const auto table = target ? target->whole_heap_table() : std::nullopt;
  if (!table) return false;
  auto exiting = std::ranges::find(exiting_, target->id(), &Exiting::id);
  if (exiting == exiting_.end()) {
    // A frozen table still has the blocks that were freed since.
    const BlockLister lister = target->is_frozen() ? BlockLister() : list_blocks_of(kernel_, *table, settings_);
    exiting = exiting_.insert(exiting, {target->pid(), target->id(), lister, monotonic_now()});
  }
  exiting->stops.push_back(stop);
  return true;
}

bool ExitChecks::begin(const Exiting& exiting, std::vector<ThreadState> threads) {
  // Threads also end when another of their process runs exec.
  if (std::ranges::none_of(exiting.stops, [](const Stop& stop) { return is_exiting_its_process(stop.tid); }))
    return false;
  const auto is_stopped = [&](const ThreadState& thread) {
    return std::ranges::count(exiting.stops, thread.tid, &Stop::tid) != 0;
  };
  std::stable_partition(threads.begin(), threads.end(), is_stopped);
  for (ThreadState& thread : threads) read_stopped_registers(thread);
  LiveCensusOptions options{
      {.most_bytes = settings_.census_bytes, .wants_names = false, .wants_reach_by_address = true}};
  options.list_blocks = exiting.list_blocks;
  census_ = std::make_unique<BackgroundCensus>(
      [=](CensusProgress& progress) { return take_census_of_stopped(threads, options, progress); });
  return true;
}

void ExitChecks::release_first() {
  census_.reset();
  for (const Stop& stop : exiting_.front().stops) resume(stop, false);
  exiting_.pop_front();
}

void ExitChecks::advance() {
  while (!exiting_.empty()) {
    const Exiting& first = exiting_.front();
    if (census_) {
      if (!census_->is_done()) return;
      const Result<Census> census = census_->take();
      if (census && census->reach) updates_.post(ReachFound{first.id, census->reach});
    } else {
      std::vector<ThreadState> threads = read_threads(first.pid);
      if (threads.size() > first.stops.size() && monotonic_now() < first.since + kLongestWaitForThreads) return;
      if (begin(first, std::move(threads))) return;
    }
    release_first();
  }
}

void ExitChecks::abandon() {
  census_.reset();
  exiting_.clear();
}

}  // namespace livebytes
