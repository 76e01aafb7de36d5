#include "sources/census/census_source.h"

#include "process/procfs.h"
#include "sources/census/census_tables.h"

namespace livebytes {
namespace {

// The first report and the last wait this long for the censuses.
constexpr Duration kLongestWait = std::chrono::seconds(10);
constexpr Duration kWorthAWarning = std::chrono::seconds(2);
// Censuses rest for this many times as long as they take.
constexpr int kRest = 19;

// An interpreter that is freeing everything keeps its last figures.
bool can_be_read(const Process& process) { return !process.exit && !process.frozen && process.rss_bytes != 0; }

}  // namespace

std::optional<ProcessId> CensusSource::next_due(Duration time) const {
  const Known* next = nullptr;
  const auto rank = [](const Known& known) { return std::pair(-known.began, known.process.rss_bytes); };
  for (const auto& [id, known] : known_) {
    if (can_be_read(known.process) && known.began < time && (!next || rank(known) > rank(*next))) next = &known;
  }
  return next ? std::optional(next->process.id) : std::nullopt;
}

void CensusSource::begin(ProcessId id) {
  Known& known = known_.at(id);
  known.began = monotonic_now();
  const LiveCensusOptions options{
      {options_.most_bytes, true, true}, false, options_.read_registers, traced_.lister_for(id)};
  running_for_ = id;
  running_ = std::make_unique<BackgroundCensus>([options, pid = known.process.pid](CensusProgress& progress) {
    yield_to_targets();
    return take_live_census(pid, options, progress);
  });
}

void CensusSource::harvest() {
  if (!running_ || !running_->is_done()) return;
  Result<Census> census = running_->take();
  running_.reset();
  const auto found = known_.find(running_for_);
  if (found == known_.end() || !can_be_read(found->second.process)) return;
  Known& known = found->second;
  if (!census) {
    if (find_live_thread(known.process.pid)) known.trouble = warning_from("its heap cannot be read", census.error());
    return;
  }
  known.trouble.reset();
  known.took = census->took;
  rest_until_ = monotonic_now() + census->cpu_time * kRest;
  if (census->allocator) census->allocator->measured_at = known.began - options_.started;
  if (census->reach) traced_.note_reach(running_for_, std::move(census->reach));
  known.census = census.take();
}

void CensusSource::catch_up() {
  const Duration due_before = monotonic_now();
  const Duration deadline = due_before + kLongestWait;
  while (monotonic_now() < deadline) {
    const auto next = next_due(due_before);
    if (!running_ && (!next || monotonic_now() + known_.at(*next).took > deadline)) return;
    if (!running_) begin(*next);
    const auto known = known_.find(running_for_);
    if (known == known_.end()) return;
    const Process& process = known->second.process;
    if (!running_->wait("the census of " + title_of(process), process.anonymous_bytes, options_.interrupt_fd, deadline))
      return;
    harvest();
  }
}

void CensusSource::maintain() {
  harvest();
  const Duration now = monotonic_now();
  if (running_ || now < rest_until_) return;
  if (const auto next = next_due(now - options_.interval)) begin(*next);
}

void CensusSource::stop() {
  catch_up();
  // The trace's table is about to freeze, and would then have blocks that have been freed.
  running_.reset();
}

void CensusSource::collect(SnapshotBuilder& builder) {
  std::erase_if(known_, [&](const auto& entry) { return !builder.processes().contains(entry.first); });
  for (const auto& [id, process] : builder.processes()) known_[id].process = process;
  if (!std::exchange(has_begun_, true)) catch_up();
  harvest();
  for (const auto& [id, known] : known_) {
    std::vector<Warning>& warnings = builder.processes().at(id).warnings;
    if (known.census) add_census(*known.census, id, builder);
    if (known.trouble) warnings.push_back(*known.trouble);
    if (!known.census && running_ && running_for_ == id && monotonic_now() - known.began > kWorthAWarning)
      warnings.push_back(
          {"its first census is not done, so the objects view lacks it", "livebytes inspect waits for one"});
  }
}

}  // namespace livebytes
